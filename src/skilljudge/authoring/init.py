"""Starting a suite: a config, first scenarios, and the GitHub workflows."""

import json
import logging
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from skilljudge.agents.program import CliAgent
from skilljudge.agents.table import AGENTS, find_agent
from skilljudge.core.config import CONFIG_NAME, STATE_FOLDER, Config
from skilljudge.core.errors import InputError, display_path
from skilljudge.core.files.paths import write_whole
from skilljudge.core.files.text import read_text
from skilljudge.core.scenario import Scenario
from skilljudge.core.skills.model import Skill, find_skills, load_skills
from skilljudge.lint.scenarios import STUB_ASSERTION, STUB_QUERY
from skilljudge.suites.read import Suite, load_scenarios

_OTHER_SKILL_FOLDERS = (".github/skills", ".gemini/skills", ".codex/skills", ".opencode/skills", ".cursor/skills")
_OCCASION = re.compile(r"\buse (?:this |it )?(?:skill )?(?:when(?:ever)?|for) (.+?)(?:\.\s|\.?$)", re.IGNORECASE)
_ASKER = re.compile(
    r"^(?:(?:the|a) users?|users|someone) (?:asks?|wants?|needs?) (?:to |for |about )?|^asked to ", re.I
)

_CONFIG = """\
# Settings for skilljudge. A flag of the same name wins over a key.
{folders}
agent = {agent}  # NAME[:MODEL], or a list of them to compare
{judge}  # claude, codex, anthropic:MODEL, openai:MODEL, local or none

# trials = 3
# timeout = 1800  # seconds for a trial
# max_cost = 5.0  # dollars for a run
# sandbox = "auto"  # or bubblewrap, none
"""

log = logging.getLogger(__name__)

_WORKFLOWS = ("skilljudge-check.yml", "skilljudge-run.yml", "skilljudge-compare.yml")
_USUAL_MAX_COST = 5
OUR_SKILL = Path(__file__).with_name("skilljudge")


@dataclass
class Started:
    """What `init` did."""

    skills: list[str]
    written: list[Path] = field(default_factory=list)
    kept: list[Path] = field(default_factory=list)  # these were there, and are untouched
    scenarios: list[str] = field(default_factory=list)  # the ids of the new ones

    def write(self, path: Path, text: str) -> bool:
        if os.path.lexists(path):
            self.kept.append(path)
            return False
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
        self.written.append(path)
        return True


def start_suite(config: Config, github: bool = False) -> Started:
    """Write a config, and a first scenario for each skill that has none. No file is ever overwritten."""
    config = config.model_copy(update={"skills": config.skills or _search_for_skills(config.root)})
    skills = load_skills(config)
    existing = existing_scenarios(config, skills).scenarios
    covered = {name for scenario in existing if not scenario.negative for name in scenario.skills}
    uncovered = [skill for skill in skills if covered.isdisjoint(skill.names)]
    folder = scenario_folder(config, existing)
    if uncovered and folder.is_file():
        raise InputError("is a file. `init` needs a folder to write scenarios in", folder)
    if uncovered:
        config = config.model_copy(update={"scenarios": folder})

    started = Started([skill.name for skill in skills])
    started.write(config.root / CONFIG_NAME, _config_text(config))
    for skill in uncovered:
        if started.write(folder / skill.folder.name / "01-first.json", _first_scenario(skill)):
            started.scenarios.append(f"{skill.folder.name}/01-first")
    if github:
        started.written += write_workflows(config)
    return started


def install_our_skill(config: Config, started: Started) -> None:
    """Where the project's agent looks for skills. It is marked as ours, so that it is never a skill under test."""
    agent = config.agent[0] if "agent" in config.model_fields_set else next(_installed_clis(), config.agent[0])
    folder = config.root / find_agent(agent, config).skills_folder / OUR_SKILL.name
    started.write(folder / "SKILL.md", read_text(OUR_SKILL / "SKILL.md"))


def existing_scenarios(config: Config, skills: Sequence[Skill]) -> Suite:
    """The scenario folder may be one that is yet to be made."""
    is_new = config.scenarios is not None and not config.scenarios.exists()
    return Suite() if is_new else load_scenarios(config, skills)


def scenario_folder(config: Config, existing: Sequence[Scenario]) -> Path:
    """Where new scenarios go."""
    if config.scenarios:
        return config.scenarios
    evals = config.root / "evals"
    if any(scenario.source and scenario.source.is_relative_to(evals) for scenario in existing):
        return evals  # a new folder for scenarios would take the place of this one
    return evals / "scenarios"


def _search_for_skills(root: Path) -> Path | None:
    """Beyond the usual places: another agent's folder, or else the one folder that holds all the skills here."""
    if usual := next((root / name for name in _OTHER_SKILL_FOLDERS if (root / name).is_dir()), None):
        return usual
    parents = [skill.folder.parent for skill in find_skills(root)] if root != Path.home() else []
    return Path(os.path.commonpath(parents)) if parents else None


def _config_text(config: Config) -> str:
    def value(specs: tuple[str, ...]) -> str:
        return json.dumps(specs[0] if len(specs) == 1 else specs, ensure_ascii=False)

    agent = config.agent if "agent" in config.model_fields_set else (next(_installed_clis(), config.agent[0]),)
    places = {"skills": config.skills, "scenarios": config.scenarios}
    folders = [f"{key} = {value((os.path.relpath(path, config.root),))}" for key, path in places.items() if path]
    judge = f"judge = {value(config.judge)}"
    if "judge" not in config.model_fields_set:  # nobody chose it, so the first run at a terminal is still to ask
        judge = f"# {judge}"
    return _CONFIG.format(folders="\n".join(folders), agent=value(agent), judge=judge)


def _installed_clis() -> Iterator[str]:
    return (name for name, agent in AGENTS.items() if issubclass(agent, CliAgent) and shutil.which(name))


def _first_scenario(skill: Skill) -> str:
    """It runs as it is, and checks that the skill loads. What a good answer holds, only the author can say."""
    description = " ".join(skill.description.split())
    occasion = _OCCASION.search(description)
    task = _ASKER.sub("", occasion[1]) if occasion else re.split(r"\.\s", description)[0].rstrip(".")
    scenario = {
        "description": "A start. Put a real user's request in query, and what a good answer does in expected_behavior.",
        "skills": [skill.name],
        "query": STUB_QUERY.format(task or skill.name.replace("-", " ")),
        "expected_behavior": [STUB_ASSERTION],
    }
    return json.dumps(scenario, indent=2, ensure_ascii=False) + "\n"


def write_workflows(config: Config) -> list[Path]:
    """Write them at the top of the repository, and return those written. One that exists is left as it is."""
    top = next((folder for folder in (config.root, *config.root.parents) if (folder / ".git").exists()), config.root)
    # GitHub's own expressions use braces, so the templates use other marks.
    templates = Environment(
        loader=PackageLoader(__package__, "workflow_templates"),
        variable_start_string="[[",
        variable_end_string="]]",
        undefined=StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
        finalize=_quoted,
    )
    values = {
        "folder": config.root.relative_to(top).as_posix(),
        "watched": _watched(config, top),
        "agent": config.agent[0],
        "judge": config.judge[0],
        "packages": {name: agent.package for name, agent in AGENTS.items() if issubclass(agent, CliAgent)},
        "max_cost": f"{config.max_cost or _USUAL_MAX_COST:g}",
        "kept": (config.root.relative_to(top) / STATE_FOLDER / "arms").as_posix(),
        "trials": str(config.trials or 3),
    }
    texts = {name: templates.get_template(name).render(**values) for name in _WORKFLOWS}
    written = []
    for name, text in texts.items():
        path = top / ".github" / "workflows" / name
        if os.path.lexists(path):
            log.info("%s exists, and is left as it is.", display_path(path))
        else:
            write_whole(path, text)
            written.append(path)
    return written


def _watched(config: Config, top: Path) -> list[str]:
    """Path filters for what `check` reads."""
    places = [
        config.skills or config.root / "skills",
        config.scenarios or config.root / "scenarios",
        config.baselines or config.root / "baselines",
    ]
    filters = [(place, "" if place.is_file() else "/**") for place in places] + [(config.root / CONFIG_NAME, "")]
    escaped = (
        re.sub(r"[*?+\[\]!\\]", r"\\\g<0>", place.relative_to(top).as_posix()) + below
        for place, below in filters
        if place.is_relative_to(top)
    )
    return [pattern.removeprefix("./") for pattern in dict.fromkeys(escaped)]


def _quoted(value: str) -> str:
    """JSON's strings are YAML's too."""
    if "${{" in value:
        raise InputError(f'"{value}" cannot go in a workflow, where GitHub would read it as an expression.')
    return json.dumps(value, ensure_ascii=False)
