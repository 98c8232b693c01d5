"""What `inspect` gives."""
