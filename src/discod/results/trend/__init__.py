"""What `trend` gives."""
