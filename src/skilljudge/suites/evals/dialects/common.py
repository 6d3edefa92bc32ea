"""The parts of our own format that other dialects write in the same way, or are translated into."""

from functools import cache
from typing import Any, get_args

from skilljudge.core.errors import suggest
from skilljudge.core.rules import Rule
from skilljudge.core.skills.stage import EVAL_FILE
from skilljudge.suites.evals.draft import Draft
from skilljudge.suites.evals.entry import Entry, plain_key
from skilljudge.suites.evals.spec import FileSpec
from skilljudge.suites.source import Source

_TARGET_KEYS = ("path", "target", "dest", "destination", "to")


@cache
def rule_types() -> dict[str, Any]:
    """Each `type` of rule, with its model."""
    models = get_args(get_args(Rule)[0])
    return {name: model for model in models for name in get_args(model.model_fields["type"].annotation)}


def read_rule(entry: Entry, values: dict[str, Any] | None = None) -> Rule:
    """The rule that the entry states, or that it was translated into."""
    values = values or {plain_key(key): value for key, value in entry.data.items() if not key.startswith("_")}
    kind = values["type"] = plain_key(str(values.get("type") or ""))
    if kind not in rule_types():
        cause = f'unknown type of check "{kind}"' if kind else 'a check needs a "type"'
        raise entry.error(f"{cause}. {suggest(kind, rule_types())}", "type")
    model = rule_types()[kind]
    for key, value in values.items():
        annotation = model.model_fields[key].annotation if key in model.model_fields else None
        if type(value) is int and annotation == str | None:
            values[key] = str(value)
        elif isinstance(value, str) and annotation == tuple[str, ...]:
            values[key] = [value]
    rule: Rule = entry.validate(model, values)
    return rule


def assertion_options(entry: Entry) -> dict[str, Any]:
    """The keys of an assertion beside its text and id."""
    return {
        "weight": entry.take("weight"),
        **{key: entry.flag(key) for key in ("forbids", "skilled_only")},
        **{key: entry.texts(key) for key in ("pass_examples", "fail_examples")},
    }


def read_files(entry: Entry, *names: str) -> list[FileSpec]:
    """Paths, objects with a `path`, or one object from paths to their content."""
    specs = []
    for keys, item in entry.items(*names):
        if not isinstance(item, dict | list):
            specs.append(FileSpec(path=str(item)))
            continue
        file = entry.below(keys, item)
        if file.has(*_TARGET_KEYS, "source", "src", "content"):
            source = file.text("source", "src", "from")
            content = file.data.get(file.key("content", "contents"))  # may be empty, and is still a file
            file.take("content", "contents")
            path = file.text(*_TARGET_KEYS) or file.text("name", "filename") or source
            file.refuse_typos(FileSpec.model_fields)
            specs.append(file.validate(FileSpec, {"path": path, "source": source, "content": content}))
        else:
            specs += [file.validate(FileSpec, {"path": path, "content": text}) for path, text in file.data.items()]
    return specs


def read_setup(draft: Draft, setup: Entry, source: Source) -> None:
    """`setup` as an object, with files and commands."""
    draft.files += read_files(setup, "files")
    draft.values["setup"] = setup.texts("commands")
    if setup.flag("copy_test_files"):
        beside = sorted(path.name for path in source.folder.iterdir() if path != source.path)
        draft.files += [FileSpec(path=name) for name in beside if not EVAL_FILE.fullmatch(name)]
    draft.name_the_rest(setup)
