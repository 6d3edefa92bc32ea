"""YAML as people type it, read into JSON's types. `no`, `01` and `2026-01-31` stay the text that they are.

ruamel.yaml refuses a sentence with an unquoted colon, and reads `01` as 1 and the id `1.10` as 1.1.
"""

import json
import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import yaml

from skilljudge.core.errors import InputError
from skilljudge.core.files.lenient_json import MAX_DEPTH, check_depth, too_deep

MAX_ALIASED_SIZE = 10_000_000  # characters that aliases may add to a document

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_MAX_REPAIRS = 200
_NODE_SIZE = 10  # what a value costs beyond its characters, so that empty ones count too
_TAG = "tag:yaml.org,2002:"
_INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,99})")
_FLOAT = re.compile(r"-?((0|[1-9][0-9]*)?\.[0-9]+([eE][-+]?[0-9]+)?|[0-9]+[eE][-+][0-9]+)")
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}

# YAML 1.1 breaks lines at these, which no editor does. They pass through the parser as private-use characters.
_HIDE = str.maketrans("\x85\u2028\u2029", "\U0010fff0\U0010fff1\U0010fff2")
_SHOW = {hidden: shown for shown, hidden in _HIDE.items()}

_PASTED_SPACES = re.compile(r"^[ \xa0]*+(?:-\xa0|(?:- )?[\w-]++:\xa0)", re.MULTILINE)  # no-break spaces from a web page
_KEY = r"[\w-]+:(?:[ \t]+|$)"
_ENTRY = re.compile(rf"(?P<lead>(?P<indent> *(?:- +)?){_KEY}| *- +)(?P<value>.*)")
_PROSE = re.compile(r"""[^\[{"'|>&#]|\[[^\]]*\] *[^\s#,\]]|"[^"]*" *[^\s#:,]|'[^']*' *[^\s#:,]""")


def yaml_values(text: str, path: Path) -> list[tuple[int, Any]]:
    """Each document in the text, with the line that it starts on."""
    values = [(_line(node), _value(node, path)) for node in _compose(text, path)]
    return [(line, value) for line, value in values if value is not None]


def is_strict_yaml(text: str) -> bool:
    """Whether the text parses with no repair."""
    try:
        return all(yaml.parse(text.translate(_HIDE), _LOADER))
    except yaml.YAMLError:
        return False


def line_of(text: str, keys: Sequence[str | int], path: Path) -> int | None:
    """The line of the key or item that `keys` lead to, or of the last one on the way that exists."""
    node, line = _outline(text, path), None
    for key in keys:
        if isinstance(node, yaml.MappingNode) and (pairs := [pair for pair in node.value if pair[0].value == key]):
            node, line = pairs[0][1], _line(pairs[0][0])
        elif isinstance(node, yaml.SequenceNode) and isinstance(key, int) and key < len(node.value):
            node, line = node.value[key], _line(node.value[key])
        else:
            break
    return line


@lru_cache(maxsize=1)
def _outline(text: str, path: Path) -> yaml.Node | None:
    try:
        return next(iter(_compose(text, path)), None)
    except InputError:
        return None


def _line(item: Any) -> int:
    return int(item.start_mark.line) + 1


def _compose(text: str, path: Path) -> list[yaml.Node]:
    text = _PASTED_SPACES.sub(lambda found: found[0].replace("\xa0", " "), text.translate(_HIDE))
    for repairs_left in reversed(range(_MAX_REPAIRS)):
        try:
            _check_limits(text, path)
            return list(yaml.compose_all(text, _LOADER))
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line if error.problem_mark else 0
            if "nesting depth" in str(error.problem):  # the parser's own limit, which it meets while looking ahead
                raise too_deep(path, line + 1) from None
            if not repairs_left or (repaired := _quote_prose(text, line)) is None:
                tabbed = re.match(r" *\t", "".join(text.split("\n")[line : line + 1]))
                cause = "a tab indents this line. Use spaces" if tabbed else error.problem
                raise InputError(f"not valid YAML: {cause}", path, line + 1) from None
            text = repaired
        except yaml.YAMLError:
            break
    control = re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f]", text)
    line = text.count("\n", 0, control.start()) if control else 0
    raise InputError("not valid YAML: it holds a control character", path, line + 1)


def _check_limits(text: str, path: Path) -> None:
    """Counts on the parser's events, before anything is built: the C composer has no guard against deep nesting."""
    size = aliased = 0
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, _LOADER):
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in sizes:
                cause = f"the alias *{event.anchor} names nothing that ends before it"
                raise yaml.MarkedYAMLError(problem=cause, problem_mark=event.start_mark)  # type: ignore[arg-type]
            size, aliased = size + sizes[event.anchor], aliased + sizes[event.anchor]
            if aliased > MAX_ALIASED_SIZE:
                raise InputError(f"its aliases add more than the limit of {MAX_ALIASED_SIZE:,} characters", path)
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = len(event.value) + _NODE_SIZE
            size += sizes[event.anchor]
        elif isinstance(event, yaml.CollectionStartEvent):
            sizes.pop(event.anchor, None)
            opened.append((event.anchor, size))
            size += _NODE_SIZE
            if len(opened) > MAX_DEPTH:
                raise too_deep(path, _line(event))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = size - start


def _quote_prose(text: str, failed: int) -> str | None:
    """The text with the unquoted sentence at the failed line put in quotes, or None if there is no such sentence."""
    lines = text.split("\n")
    first = next((n for n in range(min(failed, len(lines) - 1), -1, -1) if _ENTRY.match(lines[n])), None)
    if first is None or not (entry := _ENTRY.match(lines[first])):
        return None
    indent = len(entry["indent"]) if entry["indent"] is not None else entry["lead"].index("-")
    last = first
    while last + 1 < len(lines) and lines[last + 1].startswith(" " * (indent + 1)):
        if _ENTRY.match(lines[last + 1]):
            return None  # a key that is indented wrongly must not vanish into the sentence
        last += 1
    prose = " ".join(part.strip() for part in (entry["value"], *lines[first + 1 : last + 1])).strip()
    if failed > last or not _PROSE.match(prose):
        return None
    quoted = f"{entry['lead'].rstrip()} {json.dumps(prose, ensure_ascii=False)}"
    lines[first : last + 1] = [quoted, *[""] * (last - first)]
    return "\n".join(lines) if "\n".join(lines) != text and not prose.startswith('"\\"') else None


def _value(node: yaml.Node, path: Path) -> Any:
    try:
        value = _build(node, path)
    except RecursionError:
        raise too_deep(path) from None
    check_depth(value, path)
    return value


def _build(node: yaml.Node, path: Path) -> Any:
    if isinstance(node, yaml.SequenceNode):
        return [_build(item, path) for item in node.value]
    if isinstance(node, yaml.MappingNode):
        return _mapping(node, path)
    text = node.value.translate(_SHOW)
    if getattr(node, "style", None):
        return text
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _FLOAT.fullmatch(text) else text


def _mapping(node: yaml.MappingNode, path: Path) -> dict[str, Any]:
    own: dict[str, Any] = {}
    merged: dict[str, Any] = {}
    for key_node, value_node in node.value:
        if not isinstance(key_node, yaml.ScalarNode):
            raise InputError("not valid YAML: a value that starts with { or [ needs quotes", path, _line(key_node))
        key, value = key_node.value.translate(_SHOW), _build(value_node, path)
        if key_node.tag == _TAG + "merge":
            for other in value if isinstance(value, list) else [value]:
                if not isinstance(other, dict):
                    raise InputError("not valid YAML: << needs a mapping", path, _line(key_node))
                merged = other | merged
        elif key in own and own[key] != value:
            raise InputError(f'the key "{key}" is given twice in one mapping. Keep one', path, _line(key_node))
        else:
            own[key] = value_node.value if key == "id" and isinstance(value, float) else value  # 1.10 is not 1.1
    return merged | own
