"""The `route` command: gather cases, ask the router, compare."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from skilljudge.core.config import Config, RoutingConfig
from skilljudge.core.errors import InputError, display_path
from skilljudge.core.files.data import DATA_SUFFIXES, Document, data_suffix, read_document
from skilljudge.routing.corpus import corpus_cases, is_corpus
from skilljudge.routing.model import Broken, Case, Request
from skilljudge.routing.results import RoutedCase, Routing, Tally
from skilljudge.routing.routers import ask_router

log = logging.getLogger(__name__)


def route(selection: Sequence[str], config: Config, **flags: Any) -> Routing:
    """Measure a router on corpus files and scenarios, or else on all scenarios. `flags` override `[routing]`."""
    config = _with_flags(config, flags)
    cases = _gather(selection, config)
    requests = [case.request for case in cases if case.problem is None]
    router = config.routing.router
    if "router" not in config.routing.model_fields_set and requests and all(each.has_vectors for each in requests):
        router = "embedding"
    if flags.get("router") and router.startswith("command"):  # its paths start where it was typed
        config = config.model_copy(update={"root": Path.cwd()})
    answers = iter(ask_router(router, requests, config))
    results = [RoutedCase(case, next(answers) if case.problem is None else Broken(case.problem)) for case in cases]
    return Routing(router, Tally(results))


def _with_flags(config: Config, flags: Mapping[str, Any]) -> Config:
    given = {key: value for key, value in flags.items() if value is not None}
    try:
        routing = RoutingConfig.model_validate(config.routing.model_dump(exclude_unset=True) | given)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"--{first['loc'][0]}: {first['msg'].removeprefix('Input ')}, not {first['input']}") from None
    return config.model_copy(update={"routing": routing})


def _gather(selection: Sequence[str], config: Config) -> list[Case]:
    corpora: dict[Path, list[Case]] = {}
    patterns = []
    for item in selection:
        if documents := _corpora_at(Path(item)):
            corpora |= {document.path: corpus_cases(document) for document in documents}
        else:
            patterns.append(item)
    cases = [
        replace(case, id=f"{display_path(path)}:{case.id}") if len(corpora) + len(patterns) > 1 else case
        for path, corpus in corpora.items()
        for case in corpus
    ]
    return cases + _suite_cases(patterns, config) if patterns or not selection else cases


def _corpora_at(path: Path) -> list[Document]:
    """The corpus at this path, or the corpora in this flat folder, whose first file tells which kind it holds."""
    if path.is_dir() and not any(entry.is_dir() for entry in path.iterdir()):
        files = sorted(file for file in path.iterdir() if data_suffix(file) in DATA_SUFFIXES)
    else:
        files = [path] if path.is_file() and path.suffix != ".md" else []
    if files and is_corpus((first := read_document(files[0])).data):
        return [first, *map(read_document, files[1:])]
    return []


def _suite_cases(patterns: Sequence[str], config: Config) -> list[Case]:
    from skilljudge.core.skills.read import bundle_skill
    from skilljudge.routing.suite import scenario_cases
    from skilljudge.suites.project import Project
    from skilljudge.suites.select import problems_among

    project = Project(config)
    scenarios = project.select(patterns)
    unreadable = problems_among(project.suite, patterns)
    if unreadable and not scenarios:
        raise unreadable[0]
    installed = {bundle.name: bundle for scenario in scenarios for bundle in scenario.tools.bundles if bundle.release}
    skills = [*project.skills, *map(bundle_skill, installed.values())]
    if not skills:
        raise InputError("no skills to choose from. Put them in skills/, or name their folder with --skills.")
    cases = scenario_cases(scenarios, skills)
    if not cases:
        raise InputError('no scenario has "skills" or "negative", so there is nothing to route')
    if left_out := len(scenarios) - len(cases):
        log.info('Left out %d of %d scenarios, which have neither "skills" nor "negative".', left_out, len(scenarios))
    return cases + [_unreadable(problem) for problem in unreadable]


def _unreadable(problem: InputError) -> Case:
    name = display_path(Path(problem.path)) if problem.path else "scenarios"
    return Case(name, "other", Request("", ()), (), problem=f"input: {problem}")
