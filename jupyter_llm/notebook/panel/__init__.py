"""The control panel, made of core ipywidgets so that it needs no JavaScript of its own."""
