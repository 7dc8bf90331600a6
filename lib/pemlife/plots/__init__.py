"""Figures. Each function draws one and returns it."""
