"""`claude plugin eval` cases: a folder with `prompt.md`, `case.yaml` or both, and graders."""

import os
import shlex
from collections.abc import Iterator
from typing import Any

from skilljudge.core.errors import InputError
from skilljudge.core.files.data import Document, read_document, read_page
from skilljudge.core.scenario import Scenario
from skilljudge.suites.evals.dialects.plugin_graders import add_grader
from skilljudge.suites.evals.draft import Draft, build
from skilljudge.suites.evals.entry import Entry
from skilljudge.suites.evals.spec import FileSpec
from skilljudge.suites.source import Source

_OWN_FILES = ("prompt.md", "case.yaml", "graders")
_SCAFFOLD = ".scaffold"
# Out of the workspace before it runs, so that neither the script nor the agent finds it there.
_RUN_SCAFFOLD = 'set -e; kept=$(mktemp -d); trap \'rm -rf "$kept"\' EXIT; mv {folder} "$kept"; bash "$kept"/{script}'


def recognises(source: Source) -> bool:
    folder = source.path
    if os.path.isfile(folder / "case.yaml"):  # noqa: PTH113 (never raises)
        try:
            data = read_document(folder / "case.yaml").data
        except InputError:
            return True
        return isinstance(data, dict) and not {"schema_version", "execution", "graders"}.isdisjoint(data)
    is_suite = folder == source.config.scenarios and not os.path.isdir(folder / "graders")  # noqa: PTH112
    return os.path.isfile(folder / "prompt.md") and not is_suite  # noqa: PTH113


def read(source: Source) -> list[Scenario]:
    prompt, case = source.path / "prompt.md", source.path / "case.yaml"
    page = read_page(prompt) if prompt.exists() else None
    top = _entry(read_document(case) if case.exists() else Document(case, {}))
    layers = [*([_entry(page.header)] if page else []), top.table("execution"), top]  # the first that speaks wins

    def setting(name: str) -> Any:
        return next((value for value in [layer.take(name) for layer in layers] if value is not None), None)

    draft = Draft(layers[0])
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
    setting("expected_outcome")  # for readers only
    setting("plugins")  # the suite's skills are staged in any case
    for grader in _graders(source, top):
        add_grader(draft, grader, source)
    _add_context(draft, top.table("context"), source)
    for layer in layers:
        if runs := layer.take("runs"):
            draft.cannot(f"runs: {runs}", 'the key "runs" is not supported. Use --trials')
        draft.name_the_rest(layer)
    return [build(draft, source, source.id)]


def _entry(document: Document) -> Entry:
    return Entry(document, {}).below((), document.data)


def _graders(source: Source, top: Entry) -> Iterator[Entry]:
    for keys, item in top.items("graders"):
        yield top.below(keys, item)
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
    draft.name_the_rest(context)
