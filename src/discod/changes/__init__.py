"""Whether sets differ, and the groups of images that one has more of."""
