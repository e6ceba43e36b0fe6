"""The base class of everything that renders the session, and the views that are not tabs."""
