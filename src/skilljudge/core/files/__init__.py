"""Reading users' files as people save them, within stated limits."""
