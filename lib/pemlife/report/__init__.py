"""The report on one stack: its words, its tables and its page."""
