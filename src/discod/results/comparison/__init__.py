"""What `compare` gives."""
