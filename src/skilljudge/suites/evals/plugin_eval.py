"""`claude plugin eval` cases: a folder with `prompt.md`, `case.yaml` or both, and graders."""

import os
import re
import shlex
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath
from typing import Any

from skilljudge.core.errors import InputError
from skilljudge.core.files.data import Document, read_document, read_page
from skilljudge.core.scenario import Scenario
from skilljudge.suites.evals.checks import Values, as_javascript_reads, read_rule, tool_named
from skilljudge.suites.evals.draft import Draft, build
from skilljudge.suites.evals.entry import Entry
from skilljudge.suites.evals.spec import AssertionSpec, FileSpec
from skilljudge.suites.source import Source

_OWN_FILES = ("prompt.md", "case.yaml", "graders")
_SCAFFOLD = ".scaffold"
# Out of the workspace before it runs, so that neither the script nor the agent finds it there.
_RUN_SCAFFOLD = 'set -e; kept=$(mktemp -d); trap \'rm -rf "$kept"\' EXIT; mv {folder} "$kept"; bash "$kept"/{script}'

# A name, alone or as the value of "skill", with or without a pattern for the plugin's prefix.
_ONE_SKILL = re.compile(r'(?:"skill"(?:\\s\*| )?:(?:\\s\*| )?")?(?:\(\??:?[^()|]{1,80}:\)\?|[\w-]+:)?([\w-]+)"?')


def recognises(source: Source) -> bool:
    folder = source.path
    if os.path.isfile(folder / "case.yaml"):  # noqa: PTH113 (never raises)
        try:
            data = read_document(folder / "case.yaml").data
        except InputError:
            return True
        if isinstance(data, dict) and not {"schema_version", "execution", "graders"}.isdisjoint(data):
            return True
    is_suite = folder == source.config.scenarios and not os.path.isdir(folder / "graders")  # noqa: PTH112
    return os.path.isfile(folder / "prompt.md") and not is_suite  # noqa: PTH113


def read(source: Source) -> list[Scenario]:
    prompt, case = source.path / "prompt.md", source.path / "case.yaml"
    page = read_page(prompt) if prompt.exists() else None
    top = _entry(read_document(case) if case.exists() else Document(case, {}))
    layers = [*([_entry(page.header)] if page else []), top.table("execution"), top]  # the first that speaks wins

    def setting(name: str) -> Any:
        return next((value for value in [layer.take(name) for layer in layers] if value is not None), None)

    graders = list(_graders(source, top))
    draft = Draft(layers[0], [*layers[1:], *graders])
    written = setting("prompt")
    draft.values = {
        "query": (page and page.body.strip()) or written,
        "timeout": setting("timeout_seconds"),
        "max_turns": setting("max_turns"),
        "tags": next(filter(None, [layer.names("tags") for layer in layers]), []),
        "skills": [],
    }
    if not draft.values["query"]:
        raise InputError("the case has no prompt", prompt if page else case)
    # The one is for readers, and the suite's skills are staged in any case.
    draft.notes += [key for key in ("expected_outcome", "plugins") if setting(key)]
    for grader in graders:
        _add_grader(draft, grader, source)
    _add_context(draft, top.table("context"), source)
    for layer in layers:
        if runs := layer.take("runs"):
            draft.cannot(f"runs: {runs}", 'the key "runs" is not supported. Use --trials')
    return [build(draft, source, source.id)]


def _entry(document: Document) -> Entry:
    return Entry(document, {}).apart((), document.data)


def _graders(source: Source, top: Entry) -> Iterator[Entry]:
    for keys, item in top.items("graders"):
        yield top.apart(keys, item)
    for file in sorted((source.path / "graders").glob("[!.]*.md")):
        page = read_page(file)
        if page.header.data or file.stem.lower() != "readme":
            yield Entry(page.header, {"name": file.stem, "body": page.body.strip(), **page.header.data})


def _add_context(draft: Draft, context: Entry, source: Source) -> None:
    draft.files += [FileSpec(path=path) for path in context.texts("add_dirs")]
    if (script := context.text("scaffold_script")) and "\n" in script.strip():
        draft.values["setup"] = [f"bash -c {shlex.quote(script)}"]
    elif script:
        # Such scripts copy fixtures from beside themselves, so the case's files come along.
        names = {script.strip(), *(path.name for path in source.path.iterdir() if path.name not in _OWN_FILES)}
        places = {name: f"{_SCAFFOLD}/case/{name}" for name in sorted(names)}
        draft.files += [FileSpec(path=place, source=name) for name, place in places.items()]
        place = os.path.normpath(places[script.strip()])
        draft.values["setup"] = [_RUN_SCAFFOLD.format(folder=_SCAFFOLD, script=shlex.quote(place))]
    if not script:
        _add_what_lies_beside(draft, source)


def _add_what_lies_beside(draft: Draft, source: Source) -> None:
    """`input/` is the project that the agent starts in. Anything else that no key names is not used."""
    named = {PurePosixPath(spec.path).parts[:1] for spec in draft.files}
    for name in sorted(path.name for path in source.path.iterdir()):
        if name in _OWN_FILES or (name,) in named or name.lower().startswith((".", "readme")):
            continue
        if name in ("input", "inputs") and (source.path / name).is_dir():
            place = name if f"{name}/" in draft.values["query"] else "."
            draft.files.append(FileSpec(path=place, source=name))
        else:
            draft.cannot(name, f'"{name}", which lies beside the prompt, is neither staged nor run')


def _add_grader(draft: Draft, grader: Entry, source: Source) -> None:
    kind, name = grader.text("type"), grader.text("name")
    arm = {"with-only": True, "both": False}.get(str(grader.peek("arm")))
    if arm is not None:
        grader.take("arm")
    common = {"weight": grader.take("weight"), "skilled_only": arm}
    label = name or kind or "a grader"
    if grader.has("body") and (grader.has("criteria", "pattern") or kind not in ("llm", "regex")):
        grader.rewrite({"description" if key == "body" else key: value for key, value in grader.data.items()})
    with draft.or_skip(label, grader):
        if kind == "llm":
            spec = grader.validate(AssertionSpec, {"text": grader.text("criteria") or grader.text("body"), **common})
            draft.assertions.append(spec.model_copy(update={"id": name}))
        elif kind == "tool_used" and grader.text("tool") == "Skill":
            _add_skill_use(draft, grader, source, common | {"id": name})
        elif kind in _RULES:
            draft.rules += [read_rule(grader, common | {"id": name} | values) for values in _RULES[kind](grader)]
        else:
            draft.cannot(label, f'graders of type "{kind}" are not supported', "behavior")
            grader.take_all()


def _add_skill_use(draft: Draft, grader: Entry, source: Source, common: Values) -> None:
    """Where the grader only asks whether a skill loaded, it becomes a trigger check, which holds for every agent."""
    (rule,) = _tool_used(grader)
    named = _ONE_SKILL.fullmatch(rule["pattern"] or "")
    known = {name for skill in source.skills for name in skill.names}
    skill = named[1] if named and (named[1] in known or '"' in named[0] or not known) else None
    if skill and rule.get("min") in (None, 1) and rule.get("max") is None and rule["type"] == "called":
        draft.values["skills"].append(skill)
    elif skill and rule["type"] == "never_called":
        draft.rules.append(read_rule(grader, common | {"type": "skill_not_loaded", "skills": [skill]}))
    else:
        draft.rules.append(read_rule(grader, common | rule | {"skilled_only": common["skilled_only"] is not False}))


def _regex(grader: Entry) -> list[Values]:
    pattern, flags = grader.text("pattern") or grader.text("body"), grader.text("flags") or ""
    if not pattern:
        raise InputError('"pattern" is missing')
    rule: Values = {"pattern": as_javascript_reads(pattern, flags), "ignore_case": "i" in flags}
    match = re.fullmatch(r"(contains)|(not_contains)|count: ?([0-9]{1,9})", grader.text("match") or "contains")
    if not match:
        raise InputError('"match" should be contains, not_contains or count:N')
    target = grader.take("target") or "last_message"
    if isinstance(target, dict) and target.get("path"):
        rule["file"] = target["path"]
    elif target in ("last_message", "trace"):
        rule["where"] = "work" if target == "trace" else "answer"
    else:
        raise InputError(f"no rule searches the target {target}")
    return [rule | {"type": "lacks" if match[2] else "matches", "count": match[3]}]


def _tool_used(grader: Entry) -> list[Values]:
    call = _call(grader)
    if grader.take("max") == 0:
        return [call | {"type": "never_called"}]
    return [call | {"type": "called", "min": grader.take("min"), "max": grader.take("max")}]


def _tool_order(grader: Entry) -> list[Values]:
    before, after = (
        _call(grader.table(side)) if isinstance(grader.peek(side), dict) else {"tool": tool_named(grader.text(side))}
        for side in ("before", "after")
    )
    return [{"type": "order", "calls": [before, after]}, {"type": "not_before", "call": after, "until": before}]


def _file_exists(grader: Entry) -> list[Values]:
    return [{"type": "file_absent" if grader.flag("exists") is False else "file_exists", "file": grader.text("path")}]


def _call(entry: Entry) -> Values:
    return {"tool": tool_named(entry.text("tool")), "pattern": entry.text("input_match")}


_RULES: dict[str | None, Callable[[Entry], list[Values]]] = {
    "regex": _regex,
    "tool_used": _tool_used,
    "tool_order": _tool_order,
    "file_exists": _file_exists,
}
