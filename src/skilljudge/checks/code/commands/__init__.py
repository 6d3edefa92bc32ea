"""Holding commands to what their program says of itself in `--help`."""
