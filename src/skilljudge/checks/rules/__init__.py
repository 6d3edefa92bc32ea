"""The one engine for rules: those that a scenario lists under `checks`, and those compiled for it."""
