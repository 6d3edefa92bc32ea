"""Launching an agent on a scenario."""
