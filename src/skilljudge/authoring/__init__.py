"""Commands that make or change a suite."""
