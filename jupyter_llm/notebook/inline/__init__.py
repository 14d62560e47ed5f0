"""Inline completion: the suggestions that JupyterLab shows as ghost text."""
