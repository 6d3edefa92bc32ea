"""Reading and staging skill bundles."""
