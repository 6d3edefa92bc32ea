"""What golden cases are run against: a Skillware skill, a Python function or a command."""
