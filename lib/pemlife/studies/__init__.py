"""The papers' experiments, the scorecard and what records them. Nothing else in the package imports this."""
