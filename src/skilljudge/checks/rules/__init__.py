"""The rules that a scenario lists under `checks`."""
