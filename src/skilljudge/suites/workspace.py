"""Which scenario each run in a skill-creator workspace is a trial of."""

import logging
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from pathlib import Path

from skilljudge.core.errors import InputError, display_path
from skilljudge.core.files.data import Document, read_document
from skilljudge.core.scenario import Scenario
from skilljudge.suites.evals.draft import slug
from skilljudge.suites.evals.entry import Entry
from skilljudge.suites.project import Project
from skilljudge.suites.read import read_sources
from skilljudge.suites.source import Source
from skilljudge.transcripts.workspace import CASE_FILE, Place, place_of

log = logging.getLogger(__name__)

_FOLDER = re.compile(r"(?:eval[-_ ]?(?=\d)|eval-)?(?:(?P<number>\d+)(?:[-_ ]|$))?(?P<name>.*)", re.IGNORECASE)
_SAME_PROMPT = 0.5  # the share of words that a prompt keeps when it is shortened or retyped for the metadata


def scenarios_of_runs(files: Sequence[Path], project: Project) -> dict[Path, Scenario]:
    """For each file that lies in a workspace: a case of the suite, of an eval file nearby, or its own metadata."""
    places = {folder: place_of(folder) for folder in {file.parent for file in files}}
    nearby: dict[Path, Sequence[Scenario]] = {}
    by_case: dict[Path, Scenario | None] = {}
    for run, place in sorted(places.items()):
        if place and by_case.get(place.case) is None:
            if place.workspace not in nearby:
                nearby[place.workspace] = _scenarios_near(place.workspace, project)
            by_case[place.case] = _scenario_of(run, place, nearby[place.workspace], project)
    paired = ((file, by_case[place.case]) for file in files if (place := places[file.parent]))
    return {file: scenario for file, scenario in paired if scenario}


def _scenario_of(run: Path, place: Place, nearby: Sequence[Scenario], project: Project) -> Scenario | None:
    file = next((one / CASE_FILE for one in (run, run.parent, place.case) if (one / CASE_FILE).is_file()), None)
    metadata = _metadata(file or run)
    found = _match(place, metadata, project.suite.scenarios) or _match(place, metadata, nearby)
    own = _own_scenario(file, place, project) if file else None
    if own is None or found is None:
        return found or own
    # skill-creator drafts assertions during the run, and they do not always reach the eval file.
    if _check_count(found) <= 1 and _check_count(own) > _check_count(found):
        return own
    if _check_count(own) > _check_count(found):
        log.warning("%s has more assertions than %s, by which it is graded.", display_path(own.source or run), found.id)
    return found


def _metadata(file: Path) -> Entry:
    try:
        document = read_document(file) if file.is_file() else Document(file, {})
        return Entry(document, {}).apart((), document.data)
    except InputError as error:
        log.warning("%s", error)
        return Entry(Document(file, {}), {})


def _match(place: Place, metadata: Entry, scenarios: Sequence[Scenario]) -> Scenario | None:
    """By the prompt, else the name, else the number. Folders and `eval_id` often count from 0, where ids do not."""
    folder = _FOLDER.fullmatch(place.case_name)
    assert folder is not None
    prompt = str(metadata.peek("prompt") or "").split()
    names = {_slug(place.case_name), _slug(folder["name"]), _slug(metadata.peek("eval_name"))} - {""}
    given_id = metadata.peek("eval_id")
    number = str(folder["number"] or "") if given_id is None else str(given_id)
    counts_from_zero = any(re.match(r"eval[-_ ]?0+(\D|$)", other.name) for other in place.case.parent.iterdir())
    from_zero = {one.source for one in scenarios if _case_id(one).strip("0") == ""}

    def has_the_number(scenario: Scenario) -> bool:
        if not (number.isdecimal() and _case_id(scenario).isdecimal()):
            return number == _case_id(scenario)
        is_shifted = counts_from_zero and scenario.source not in from_zero
        return int(_case_id(scenario)) == int(number) + is_shifted

    signs: list[Callable[[Scenario], bool]] = [
        lambda scenario: scenario.query.split() == prompt,
        lambda scenario: not names.isdisjoint((_slug(scenario.name), _slug(_case_id(scenario)))),
        has_the_number,
    ]
    candidates = [one for one in scenarios if any(sign(one) for sign in signs) and _may_have_asked(one, prompt)]
    skills = {part.removesuffix("-workspace") for part in place.workspace.parts}
    tie_breaks: list[Callable[[Scenario], bool]] = [
        lambda scenario: not skills.isdisjoint(scenario.skills),
        lambda scenario: _check_count(scenario) > 0,
    ]
    for sign in (*signs, *tie_breaks):
        candidates = list(filter(sign, candidates)) or candidates
    return candidates[0] if len(candidates) == 1 else None


def _may_have_asked(scenario: Scenario, prompt: list[str]) -> bool:
    """A case that was rewritten since the run keeps its number, and its assertions are about another answer."""
    asked = scenario.query.split()
    kept = sum(block.size for block in SequenceMatcher(None, prompt, asked, autojunk=False).get_matching_blocks())
    return kept >= _SAME_PROMPT * min(len(prompt), len(asked))


def _scenarios_near(workspace: Path, project: Project) -> Sequence[Scenario]:
    """Those of the nearest `evals.json` that is no part of the suite."""
    skill = workspace.parent / workspace.name.removesuffix("-workspace")
    folders = (workspace, skill, *workspace.parents[:2])
    files = (folder / name for folder in folders for name in ("evals/evals.json", "evals.json"))
    file = next(filter(os.path.isfile, files), None)
    if file is None or any(scenario.source == file for scenario in project.suite.scenarios):
        return ()
    return [replace(one, id=f"{workspace.name}/{one.id}") for one in _read(file, project)]


def _own_scenario(file: Path, place: Place, project: Project) -> Scenario | None:
    scenario = next((one for one in _read(file, project) if _check_count(one)), None)
    parts = [place.workspace.name, *([place.iteration.name] if place.iteration else []), place.case_name]
    return scenario and replace(scenario, id="/".join(parts))


def _read(file: Path, project: Project) -> Sequence[Scenario]:
    suite = read_sources([Source(file, project.config, project.skills)])
    for problem in suite.problems:
        log.warning("%s", problem)
    return suite.scenarios


def for_outputs(scenario: Scenario) -> Scenario:
    """Its rules may name a file by its path in the workspace. A trial's files are those below `outputs/`."""
    rules = []
    for rule in scenario.rules:
        _, outputs, below = f"/{getattr(rule, 'file', '')}".partition("/outputs/")
        rules.append(rule.model_copy(update={"file": below}) if outputs and below else rule)
    return replace(scenario, rules=tuple(rules))


def _check_count(scenario: Scenario) -> int:
    return len(scenario.expected_behavior) + len(scenario.rules)


def _case_id(scenario: Scenario) -> str:
    return scenario.id.rpartition("/")[2]


def _slug(name: object) -> str:
    """A name that is only a number is none."""
    made = slug(str(name or ""))
    return "" if made.isdecimal() else made
