"""From a log to a health indicator."""
