"""Which images go with a variable? Slices are proposed without seeing it, tested, selected and named."""
