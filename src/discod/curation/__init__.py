"""What may be amiss within one set of images."""
