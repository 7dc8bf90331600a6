"""Logs and polarization curves: read from files, fetched, or simulated."""
