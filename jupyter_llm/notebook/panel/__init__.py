"""The control panel. It is made of core ipywidgets, so that VS Code shows it too."""
