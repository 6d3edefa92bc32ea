"""Readers that give scenarios, each kind of suite with all of its own parts."""
