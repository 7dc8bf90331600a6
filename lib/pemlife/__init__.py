"""Ageing, remaining life and next voltage of PEM fuel cell stacks.

The packages import nothing on their own, so that a command loads only what its job needs.
"""
