"""Checks on how an agent called manifest bundles."""
