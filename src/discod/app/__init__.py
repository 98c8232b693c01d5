"""The web app: a thin layer over the library."""
