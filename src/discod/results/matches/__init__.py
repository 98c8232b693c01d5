"""The result of `find`."""
