"""What each command does: compute with the library, then write files."""
