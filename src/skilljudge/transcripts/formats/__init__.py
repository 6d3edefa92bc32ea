"""One reader a format. `table` lists them, and only this package knows vendors' tool names."""
