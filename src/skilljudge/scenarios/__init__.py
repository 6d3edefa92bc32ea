"""Scenarios in one model, whatever dialect they were written in."""
