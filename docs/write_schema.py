"""Writes the JSON Schema of our own format, for editors."""

import json
from typing import Any

from skilljudge.scenarios.schema import SCHEMA_FILE
from skilljudge.suites.governed.offer import GovernedCase


def scenario_schema() -> dict[str, Any]:
    case = _tidied(GovernedCase.model_json_schema())
    definitions = case.pop("$defs")
    keys = case["properties"]
    for key, schema in keys.items():
        if schema.get("type") == "array":  # one item stands for a list of one
            listed = {"type": "array", "items": schema["items"]}
            keys[key] = {"description": schema["description"], "anyOf": [listed, schema["items"]]}
    # An editor should flag an unknown key, though reading it only warns.
    closed = {"additionalProperties": False, "patternProperties": {"^[_$]": {}}}
    for name in ("AssertionSpec", "FileSpec"):
        definitions[name] |= closed
    cases = {"type": "array", "items": {"$ref": "#/$defs/Case"}}
    shared = {key: {"$ref": f"#/$defs/Case/properties/{key}"} for key in keys if key not in ("id", "query")}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "skilljudge scenarios",
        "anyOf": [
            {"$ref": "#/$defs/Case"},
            cases,
            {"type": "object", "properties": {"scenarios": cases, **shared}, "required": ["scenarios"], **closed},
        ],
        "$defs": {"Case": case | closed, **definitions},
    }


def _tidied(value: Any) -> Any:
    """Without the titles and discriminators that pydantic adds, which editors show as noise or refuse."""
    if isinstance(value, list):
        return [_tidied(item) for item in value]
    if isinstance(value, dict):
        return {key: _tidied(item) for key, item in value.items() if key not in ("title", "discriminator")}
    return value


if __name__ == "__main__":
    SCHEMA_FILE.write_text(json.dumps(scenario_schema(), indent=2) + "\n")
