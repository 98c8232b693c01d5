"""A reader for each layout of a data set. Each has `recognises` and `read`, and gives an `ImageTable`.

Every folder of photos is shown to them all, so they import pandas and pyarrow only when they read.
"""
