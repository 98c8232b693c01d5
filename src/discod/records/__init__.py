"""Results as plain data, with the fields of their stored forms."""
