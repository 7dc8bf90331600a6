"""Pages and what they are made of, and the report on one stack."""
