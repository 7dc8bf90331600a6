"""What is written in a cell: a number, a date, a time of day or a duration."""
