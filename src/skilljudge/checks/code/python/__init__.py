"""Python: its syntax, its tests and its packages."""
