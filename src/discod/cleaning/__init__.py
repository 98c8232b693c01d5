"""Writing a data set again, in the format that it came in."""
