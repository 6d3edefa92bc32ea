"""A manifest bundle: a tool, with instructions and a constitution. It is read without running its code."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from skilljudge.core.errors import InputError
from skilljudge.core.files.data import parse_yaml
from skilljudge.core.files.text import read_text

MANIFEST = "manifest.yaml"
INSTRUCTIONS = "instructions.md"
CARD = "card.json"
CODE = "skill.py"

MCP_SERVER = "tools"  # agents see this name, so it says nothing of a test

_LONGEST_TOOL_NAME = 64
# What the CLIs put before the name of an MCP tool.
_SERVER_PREFIX = re.compile(rf"mcp__.+__|mcp_[^_]+_|{MCP_SERVER}[_-]|[\w-]+[./]")


@dataclass(frozen=True)
class Bundle:
    """With no folder, it is known only by the name that a scenario gives it."""

    name: str
    folder: Path | None = None
    manifest: dict[str, Any] = field(default_factory=dict)
    instructions: str = ""
    unreadable: InputError | None = None
    release: str | None = None  # of the installed Skillware, if it comes from there

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Skillware finds a bundle by its path, so a name that differs from the path has that as an alias."""
        if self.folder is None or self.name == (path := f"{self.folder.parent.name}/{self.folder.name}"):
            return (self.name,)
        return tuple(dict.fromkeys((self.name, self.folder.name, path)))

    @cached_property
    def tool(self) -> str:
        """The name that a model calls it by."""
        return re.sub(r"[^a-zA-Z0-9-]+", "_", self.name).strip("_")[:_LONGEST_TOOL_NAME] or "unknown_tool"

    @property
    def description(self) -> str:
        return str(self.manifest.get("description") or "")

    @property
    def category(self) -> str:
        return str(self.manifest.get("category") or self.name.rpartition("/")[0])

    @property
    def parameters(self) -> Any:
        return self.manifest.get("parameters") or {"type": "object", "properties": {}}

    @property
    def properties(self) -> dict[str, Any]:
        found = self.parameters.get("properties") if isinstance(self.parameters, dict) else None
        return found if isinstance(found, dict) else {}

    @property
    def actions(self) -> tuple[str, ...] | None:
        """The values that its `action` argument can have. None where it could have any."""
        if not self.manifest:
            return None
        if "action" not in self.properties:
            return ()
        listed = self.properties["action"].get("enum") if isinstance(self.properties["action"], dict) else None
        return tuple(map(str, listed)) if isinstance(listed, list) else None

    @property
    def variables(self) -> list[str]:
        """The environment variables that its code asks for."""
        declared = self.manifest.get("env_vars")
        return [name for name in declared if str(name).isidentifier()] if isinstance(declared, dict) else []

    @property
    def constitution(self) -> str:
        match self.manifest.get("constitution") or "":
            case dict(articles):
                return "\n".join(f"{title}: {_as_text(article)}" for title, article in articles.items())
            case list(articles):
                return "\n".join(map(_as_text, articles))
            case text:
                return _as_text(text)

    @property
    def guidance(self) -> str:
        """The skill under test: what the skilled arm is told, and the baseline is not."""
        parts = [self.instructions.strip(), self.constitution and f"## Constitution\n\n{self.constitution}"]
        return "\n\n".join(filter(None, parts))

    def answers_to(self, name: str) -> bool:
        return name in (*self.names, self.tool, self.name.rpartition("/")[2])

    @cached_property
    def schema_fault(self) -> str | None:
        """Why its parameters are no schema that a tool can have."""
        from jsonschema import Draft202012Validator, SchemaError, validators

        if not isinstance(self.parameters, dict) or self.parameters.get("type") != "object":
            return 'should be a JSON Schema with "type: object"'
        if not isinstance(self.parameters.get("$schema", ""), str):
            return 'has a "$schema" that is not text'
        try:
            validators.validator_for(self.parameters, default=Draft202012Validator).check_schema(self.parameters)
        except SchemaError as error:
            return f"is not a valid JSON Schema, at {error.json_path}: {error.message[:200]}"
        return None

    def misfit(self, arguments: Any) -> str | None:
        """How the arguments of a call break its schema. Raises InputError if the schema is at fault."""
        from jsonschema import Draft202012Validator, exceptions, validators
        from referencing import Registry
        from referencing.exceptions import Unresolvable

        if fault := self.schema_fault:
            raise self.error(f'"parameters" {fault}')
        validator = validators.validator_for(self.parameters, default=Draft202012Validator)
        try:
            found = exceptions.best_match(validator(self.parameters, registry=Registry()).iter_errors(arguments))
        except Unresolvable as error:
            raise self.error(f'"parameters" refers to {error.ref}, which is not in it; nothing is fetched') from None
        except RecursionError:
            raise self.error('"parameters" refers to itself without end') from None
        return f"{found.json_path}: {found.message[:300]}" if found else None

    def error(self, cause: str) -> InputError:
        return InputError(cause, self.folder and self.folder / MANIFEST)


def is_bundle(folder: Path, file_names: Sequence[str]) -> bool:
    """One that lacks a file is still a bundle, so that `check` can say so. Other things have a manifest too."""
    present = {MANIFEST, INSTRUCTIONS, CARD, CODE}.intersection(file_names)
    if present != {MANIFEST}:
        return len(present) > 1
    try:
        return re.search(r"^(parameters|constitution):", read_text(folder / MANIFEST), re.MULTILINE) is not None
    except InputError:
        return False


def read_bundle(folder: Path, release: str | None = None) -> Bundle:
    """A bundle that cannot be read keeps its error, which is raised when it is to be used."""
    try:
        manifest = parse_yaml(text := read_text(folder / MANIFEST), folder / MANIFEST)
        if not isinstance(manifest, dict) or not manifest:
            raise InputError('should hold keys such as "name" and "parameters"', folder / MANIFEST)
        instructions = read_text(folder / INSTRUCTIONS) if (folder / INSTRUCTIONS).exists() else ""
    except InputError as error:
        return Bundle(folder.name, folder, unreadable=error)
    manifest |= _parameters_as_skillware_reads_them(text)
    name = manifest.get("name")
    name = name.strip() if isinstance(name, str) else ""
    return Bundle(name or folder.name, folder, manifest, instructions, release=release)


def _parameters_as_skillware_reads_them(text: str) -> dict[str, Any]:
    """To its parser a bare `off` is false, and a model must get the schema that it would get in real use."""
    import yaml

    try:
        parameters = yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))["parameters"]
        return {"parameters": json.loads(json.dumps(parameters, default=str))}
    except (yaml.YAMLError, KeyError, TypeError, ValueError):
        return {}


def bundle_called(tool_name: str, bundles: Sequence[Bundle]) -> Bundle | None:
    """The bundle behind a tool's name in a transcript, whichever harness spelled it."""

    def is_it(bundle: Bundle) -> bool:
        if tool_name in (bundle.name, bundle.tool):
            return True
        if (prefix := tool_name.removesuffix(bundle.tool)) == tool_name:
            return False
        # Any server may offer a name with a category in it. A bare `search` must not claim `web_search`.
        return bool(_SERVER_PREFIX.fullmatch(prefix)) or ("/" in bundle.name and prefix[-1] in "_-")

    return max(filter(is_it, bundles), key=lambda bundle: len(bundle.tool), default=None)


def _as_text(value: Any) -> str:
    return value.strip() if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
