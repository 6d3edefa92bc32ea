"""Pure functions from a transcript to what the agent did."""
