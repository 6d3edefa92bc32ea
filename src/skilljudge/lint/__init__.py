"""What `check` finds in skills, scenarios and baselines."""
