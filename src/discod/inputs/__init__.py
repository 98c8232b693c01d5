"""From what the user gave to an `ImageTable`. `read.read_images` is the way in."""
