"""`draft`: a model writes scenarios for a skill, and trials show which of them measure something."""
