"""Captions that name what goes along with a subject, so that a model does not learn it as the subject."""
