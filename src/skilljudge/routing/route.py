"""The `route` command: gather cases from corpora and scenarios, ask the router that `--router` names, compare."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from skilljudge.core.config import Config, RoutingConfig
from skilljudge.core.errors import InputError, display_path, suggest
from skilljudge.core.facts import same_skill
from skilljudge.core.files.data import DATA_SUFFIXES, Document, data_suffix, read_document
from skilljudge.core.scenario import Scenario
from skilljudge.core.skills.model import Skill
from skilljudge.routing.corpus import corpus_cases, is_corpus
from skilljudge.routing.model import Answer, Broken, Candidate, Case, Request, candidate_of
from skilljudge.routing.results import RoutedCase, Routing, Tally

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
    answers = iter(_ask_router(router, requests, config))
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
    from skilljudge.core.skills.model import bundle_skill
    from skilljudge.suites.project import Project, problems_among

    project = Project(config)
    scenarios = project.select(patterns)
    unreadable = problems_among(project.suite, patterns)
    if unreadable and not scenarios:
        raise unreadable[0]
    installed = {bundle.name: bundle for scenario in scenarios for bundle in scenario.tools.bundles if bundle.release}
    skills = [*project.skills, *map(bundle_skill, installed.values())]
    if not skills:
        raise InputError("no skills to choose from. Put them in skills/, or name their folder with --skills.")
    cases = _scenario_cases(scenarios, skills)
    if not cases:
        raise InputError('no scenario has "skills" or "negative", so there is nothing to route')
    if left_out := len(scenarios) - len(cases):
        log.info('Left out %d of %d scenarios, which have neither "skills" nor "negative".', left_out, len(scenarios))
    return cases + [_unreadable(problem) for problem in unreadable]


def _unreadable(problem: InputError) -> Case:
    name = display_path(Path(problem.path)) if problem.path else "scenarios"
    return Case(name, "other", Request("", ()), (), problem=f"input: {problem}")


def _scenario_cases(scenarios: Sequence[Scenario], skills: Sequence[Skill]) -> list[Case]:
    """A case for each scenario that names skills or is negative. The others say nothing about routing."""
    pool = tuple(map(candidate_of, skills))
    return [_scenario_case(scenario, skills, pool) for scenario in scenarios if scenario.skills or scenario.negative]


def _scenario_case(scenario: Scenario, skills: Sequence[Skill], pool: tuple[Candidate, ...]) -> Case:
    keys = {name: _key_of(name, skills) for name in (() if scenario.negative else scenario.skills)}
    problem = None
    if unknown := [name for name, key in keys.items() if key is None]:
        problem = f'input: there is no skill "{unknown[0]}". {suggest(unknown[0], (skill.name for skill in skills))}'
    expected = tuple(dict.fromkeys(key or name for name, key in keys.items()))
    request = Request(scenario.query, pool, limit=len(expected) or 1)
    category = scenario.category if "/" in scenario.id else "other"
    return Case(scenario.id, category, request, expected, ordered=False, problem=problem)


def _key_of(name: str, skills: Sequence[Skill]) -> str | None:
    exact = (skill.name for skill in skills if skill.name == name)
    alike = (skill.name for skill in skills if any(same_skill(name, known) for known in skill.names))
    return next(exact, None) or next(alike, None)


def _ask_router(spec: str, requests: Sequence[Request], config: Config) -> list[Answer]:
    """The answers of the router `NAME[:ARGUMENT]`, in the order of the requests."""
    name, _, argument = spec.partition(":")
    if name not in _ROUTERS:
        raise InputError(f'unknown router "{name}". {suggest(name, _ROUTERS)}')
    return _ROUTERS[name](requests, argument.strip(), config)


def _lexical(requests: Sequence[Request], argument: str, config: Config) -> list[Answer]:
    from skilljudge.routing.lexical import route_lexically

    if argument:
        raise InputError(f'the lexical router takes nothing after its name, but got "{argument}"')
    if config.routing.threshold is not None and all(request.min_score is not None for request in requests):
        log.warning("The threshold has no effect, for the corpus sets minScore on every case.")
    return route_lexically(requests, config.routing.threshold)


def _embedding(requests: Sequence[Request], model: str, config: Config) -> list[Answer]:
    from skilljudge.routing.embedding import embed, route_by_cosine, texts_of, with_vectors

    threshold = config.routing.threshold
    if threshold is not None and threshold > 1:
        raise InputError(f"the embedding router's threshold is a cosine from 0 to 1, not {threshold:g}")
    if not model and all(request.has_vectors for request in requests):
        return route_by_cosine(requests, threshold)
    if not (model := model or config.routing.embedding_model or ""):
        lacking = next(request for request in requests if not request.has_vectors)
        raise InputError(
            f'the case "{lacking.query[:40]}" lacks vectors, and no model is named to make them. '
            "Pass --router embedding:MODEL, or set embedding_model under [routing]."
        )
    return route_by_cosine(with_vectors(requests, embed(texts_of(requests), model, config)), threshold)


def _command(requests: Sequence[Request], command: str, config: Config) -> list[Answer]:
    from skilljudge.routing.command import route_by_command

    if (threshold := config.routing.threshold) is not None:
        requests = [replace(each, min_score=threshold) if each.min_score is None else each for each in requests]
    return route_by_command(requests, command, config)


_ROUTERS: dict[str, Callable[[Sequence[Request], str, Config], list[Answer]]] = {
    "lexical": _lexical,
    "embedding": _embedding,
    "command": _command,
}
