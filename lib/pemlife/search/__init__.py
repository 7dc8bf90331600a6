"""Swarm searches over a box. They know nothing of fuel cells."""
