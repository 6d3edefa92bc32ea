"""TypeScript: its compiler, its packages and an answer's scaffolding."""
