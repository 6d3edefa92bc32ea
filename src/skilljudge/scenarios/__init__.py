"""Only the home of the JSON Schema, whose import path is public."""
