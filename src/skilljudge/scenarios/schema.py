"""The JSON Schema of our own format, for editors. `make docs` writes it."""

from pathlib import Path

SCHEMA_FILE = Path(__file__).with_name("scenario.schema.json")
