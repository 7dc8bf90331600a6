"""Many stacks: how they compare, what earlier ones teach, and what a duty does to them."""
