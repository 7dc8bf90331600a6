"""Splitting an indicator into time scales."""
