"""Forecasts of the indicator, remaining life and backtests."""
