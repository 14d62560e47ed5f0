"""A review on the screen. It has only core widgets, so that it works in VS Code and Colab too."""
