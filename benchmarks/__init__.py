"""Timings and peak memory of shiftcert, beside MAPIE and skada. Run `python -m benchmarks --help`."""
