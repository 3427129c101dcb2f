"""Decision thresholds with a risk guarantee on a shifted population."""
