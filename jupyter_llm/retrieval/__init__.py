"""What vectors are for: passages, search, and maps."""
