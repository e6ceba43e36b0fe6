"""The workbench: ipywidgets panels over one session, and the scripts that display them."""
