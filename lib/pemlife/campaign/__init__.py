"""Many stacks: how they compare, what earlier ones teach, what a duty does, and the fleet."""
