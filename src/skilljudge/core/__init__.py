"""What every other package shares: the types, records, config, errors, and reading files."""
