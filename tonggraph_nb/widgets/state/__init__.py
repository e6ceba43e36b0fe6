"""The workbench's state and commands. Nothing here imports ipywidgets."""
