"""Voltage under load: the semi-empirical model and the networks that it feeds."""
