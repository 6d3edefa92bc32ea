"""Judged checks: the judge's view, its prompts, and the proof that a verdict needs."""
