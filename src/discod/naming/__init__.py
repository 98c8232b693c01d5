"""Words for sets of images, and the one judgement of whether an image shows a phrase."""
