"""Run and audit folders on disk."""
