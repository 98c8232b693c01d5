"""Words for sets of images, and the presence classifier, which says whether an image shows a phrase."""
