"""The integrity of manifest bundles. Their code is not run."""

import json
from collections.abc import Iterator, Sequence

from skilljudge.core.errors import InputError, display_path
from skilljudge.core.files.data import Document, read_document
from skilljudge.core.files.lenient_yaml import is_strict_yaml
from skilljudge.core.files.text import read_text
from skilljudge.core.skills.bundle import CARD, CODE, INSTRUCTIONS, MANIFEST, Bundle
from skilljudge.lint.findings import Finding, Level

Fault = tuple[Level, str, str, str | None]  # a finding's level, code and message, and the key that it is about


def check_bundles(bundles: Sequence[Bundle]) -> Iterator[Finding]:
    by_tool: dict[str, Bundle] = {}
    for bundle in bundles:
        assert bundle.folder
        file = bundle.folder / MANIFEST
        if bundle.unreadable:
            yield Finding.of(bundle.unreadable, "bundle-manifest")
            continue
        document = read_document(file)
        for level, code, message, key in (*_name(bundle), *_schemas(bundle), *_texts(bundle, document)):
            yield Finding(level, code, message, file, document.line([key]) if key in bundle.manifest and key else None)
        yield from _files(bundle)
        if (other := by_tool.setdefault(bundle.tool, bundle)) is not bundle and other.folder:
            message = f'{display_path(other.folder)} is the tool "{bundle.tool}" too, so an agent would get only one'
            yield Finding("error", "duplicate-skill", message, file)


def _name(bundle: Bundle) -> Iterator[Fault]:
    assert bundle.folder
    name, path = bundle.manifest.get("name"), f"{bundle.folder.parent.name}/{bundle.folder.name}"
    if not isinstance(name, str) or not name.strip():
        yield "error", "bundle-name", f'"name" should be "{path}", or "{bundle.folder.name}" with no category', "name"
    elif bundle.name not in (path, bundle.folder.name):
        expected = path if "/" in bundle.name else bundle.folder.name
        yield "error", "bundle-name", f'the name "{bundle.name}" should be its path, "{expected}"', "name"
    elif "/" in bundle.name and bundle.category != bundle.folder.parent.name:
        message = f'the category "{bundle.category}" is not its folder\'s, "{bundle.folder.parent.name}"'
        yield "warning", "bundle-name", message, "category"


def _schemas(bundle: Bundle) -> Iterator[Fault]:
    if not bundle.manifest.get("parameters"):
        yield "error", "bundle-parameters", '"parameters" is missing. With none, write {type: object}', "parameters"
    elif bundle.schema_fault:
        yield "error", "bundle-parameters", f'"parameters" {bundle.schema_fault}', "parameters"
    elif unknown := [name for name in _required(bundle) if name not in bundle.properties]:
        message = f'"{unknown[0]}" is required, and is not among the properties'
        yield "warning", "bundle-parameters", message, "parameters"
    if not (outputs := bundle.manifest.get("outputs")):
        yield "warning", "bundle-outputs", 'no "outputs" are declared, so nothing says what a call returns', "outputs"
    elif not isinstance(outputs, dict):
        yield "error", "bundle-outputs", '"outputs" should map the name of each output to its type', "outputs"


def _required(bundle: Bundle) -> list[str]:
    required = bundle.parameters.get("required")
    return required if isinstance(required, list) else []


def _texts(bundle: Bundle, document: Document) -> Iterator[Fault]:
    if not bundle.description.strip():
        yield "error", "bundle-description", '"description" is missing, and a model chooses tools by it', "description"
    if not bundle.constitution:
        yield "note", "bundle-constitution", 'it has no "constitution"', "constitution"
    if not is_strict_yaml(document.text):
        yield "error", "bundle-manifest", "not strict YAML, so Skillware cannot load it. A value may need quotes", None
    if bundle.manifest.get("parameters") != document.data.get("parameters"):
        message = "Skillware reads a value here as another type, as it does a bare off, no or 010. Put it in quotes"
        yield "warning", "bundle-parameters", message, "parameters"


def _files(bundle: Bundle) -> Iterator[Finding]:
    assert bundle.folder
    if not bundle.instructions.strip():
        yield Finding("error", "bundle-instructions", "is missing or empty", bundle.folder / INSTRUCTIONS)
    if not (bundle.folder / CODE).is_file():
        yield Finding("warning", "bundle-code", "is missing, so the tool can only be mocked", bundle.folder / CODE)
    card = bundle.folder / CARD
    try:
        if not card.exists():
            yield Finding("error", "bundle-card", "is missing", card)
        elif not isinstance(json.loads(read_text(card)), dict):  # as strictly as Skillware reads it
            yield Finding("error", "bundle-card", "should be a JSON object", card)
    except json.JSONDecodeError as error:
        yield Finding("error", "bundle-card", f"not valid JSON: {error.msg}", card, error.lineno)
    except RecursionError:
        yield Finding("error", "bundle-card", "is nested too deeply", card)
    except InputError as error:
        yield Finding.of(error, "bundle-card")
