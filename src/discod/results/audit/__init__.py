"""What `audit` gives."""
