"""Density ratios of target to source: known, or estimated by a classifier or by kernel mean matching."""
