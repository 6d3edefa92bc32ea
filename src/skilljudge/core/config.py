"""Settings: the keys of `skilljudge.toml`, overridden by flags."""

import json
import os
import re
import stat
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from platformdirs import user_cache_path
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, ValidationInfo

from skilljudge.core.errors import InputError, suggest
from skilljudge.core.files.data import parse_toml
from skilljudge.core.files.paths import real, write_whole
from skilljudge.core.files.text import decode, read_text

CONFIG_NAME = "skilljudge.toml"
STATE_FOLDER = ".skilljudge"

Tier = Literal["machine", "behavior", "trigger"]
SandboxMode = Literal["auto", "bubblewrap", "docker", "none"]
Dataset = Literal["default", "with-skills", "extra", "extra-with-skills"]


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _tier_names(value: Any) -> Any:
    names = [value] if isinstance(value, str) else value
    if not isinstance(names, list | tuple):
        return value
    return [part.strip().replace("behaviour", "behavior") for name in names for part in str(name).split(",")]


def _anchored(path: Path, info: ValidationInfo) -> Path:
    base: Path = (info.context or {}).get("base", Path.cwd())
    return Path(os.path.normpath(base / path.expanduser()))


Words = Annotated[tuple[str, ...], BeforeValidator(_listed)]
Place = Annotated[Path, AfterValidator(_anchored)]
Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Strict(BaseModel):
    """What a user writes in our own terms: an unknown key is refused."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class AgentConfig(Strict):
    """`[agents.NAME]`. A name that is not built in declares a command agent."""

    protocol: Literal["acp"] | None = None  # the program speaks the Agent Client Protocol
    program: str | None = None
    args: Words = ()
    env: dict[str, str] = {}
    pass_env: Words = ()  # variables of the user's environment to let through, beyond the allowlist
    skills_folder: str | None = None  # where a command agent looks for skills, below its workspace
    skill_descriptions: bool = False  # Codex shows the model no descriptions unless this is on
    scripted: bool = False  # the model behind it is a script, which every result then says


class JudgingConfig(Strict):
    """`[judging]`."""

    prompts: Place | None = None  # a folder of templates that replace the built-in ones
    context_tokens: Count | None = None
    requests: Count | None = None  # most requests in flight; `jobs` when that is given
    timeout: Positive = 300
    pictures: bool = True  # false: the agent's pictures are sent to no judge
    local_model: str | None = None  # a model's name on the hub, or a folder


class ToolchainConfig(Strict):
    """`[toolchains.NAME]`: a command that checks the agent's code."""

    command: Words
    match: Words = ()  # a `machine_checkable` string that holds one of these binds to it
    files: Words = ()  # globs of the files that it needs; finding none is a fail
    timeout: Positive = 120


class MachineConfig(Strict):
    """`[machine]`."""

    packages: Words = ()  # vouched for, so they may be installed; globs allowed
    install_any: bool = False
    programs: Words = ()  # programs whose `--help` the syntax check may ask
    tools: dict[str, str] = {}  # a compiler's name to its path
    timeout: Positive = 600
    memory_mb: Count = 4096


class ContainerConfig(Strict):
    """`[container]`. A task's own image and resources come first."""

    image: str = "python:3.12-bookworm"
    cpus: Positive = 2
    memory_mb: Count = 4096
    processes: Count = 4096


class SnippetsConfig(Strict):
    """`[snippets]`: how `check` compiles the code blocks in skills."""

    preambles: dict[str, Place] = {}  # a skill's name, or "*", to a file that declares what its snippets assume
    known: Place | None = None  # errors recorded in this file do not fail the check


class RoutingConfig(Strict):
    """`[routing]`."""

    router: str = "lexical"
    threshold: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None
    timeout: Positive = 30
    embedding_model: str | None = None
    catalog_tokens: Count = 4000


class Price(Strict):
    """`[prices.MODEL]`: dollars for a million tokens."""

    input: float
    output: float
    cached: float | None = None


class Config(Strict):
    """Everything that a command can be told."""

    root: Place = Field(default_factory=Path.cwd)
    scenarios: Place | None = None
    skills: Place | None = None
    baselines: Place | None = None
    out: Place | None = None
    agent: Words = ("claude",)
    judge: Words = ("local",)
    tiers: Annotated[tuple[Tier, ...], BeforeValidator(_tier_names)] = get_args(Tier)
    trials: Count | None = None
    until_settled: bool = False
    stop_early: bool = False
    max_trials: Count = 15
    jobs: Count | None = None
    votes: Count = 1
    batch: bool = False
    cache: bool = True
    json_output: bool = Field(default=False, alias="json")
    strict: bool = False
    ignore: Words = ()  # codes of `check`
    fail_under: Annotated[float, Field(ge=0, le=1)] | None = None
    sandbox: SandboxMode = "auto"
    timeout: Positive | None = None
    idle_timeout: Positive = 600
    max_turns: Count | None = None
    max_cost: Positive | None = None
    rate_limit_waits: tuple[Annotated[float, Field(ge=0)], ...] = (5, 20, 60)  # seconds before each new try
    live: bool = False  # really run the tools of scenarios that say `mock: false`
    executor: Literal["local", "ray"] = "local"
    dataset: Dataset | None = None
    task_manifest: Place | None = None
    rootfs: Place | None = None  # for a task that the manifest gives none
    task_env: Words = ()  # the user's variables that a task's `${NAME}` may take
    mcp_env: Words = ()  # the user's variables that real MCP servers get

    agents: dict[str, AgentConfig] = {}
    judging: JudgingConfig = Field(default_factory=JudgingConfig)
    toolchains: dict[str, ToolchainConfig] = {}
    machine: MachineConfig = Field(default_factory=MachineConfig)
    container: ContainerConfig = Field(default_factory=ContainerConfig)
    snippets: SnippetsConfig = Field(default_factory=SnippetsConfig)
    routing: RoutingConfig = Field(default_factory=RoutingConfig)
    prices: dict[str, Price] = {}

    def state_folder(self) -> Path:
        """The folder for runs and the cache, made on first use so that it ignores itself in git."""
        folder = self.root / STATE_FOLDER
        if not (ignore := folder / ".gitignore").exists():
            folder.mkdir(parents=True, exist_ok=True)
            ignore.write_text("*\n")
        return folder


def data_folder() -> Path:
    """Where models and packages are kept, once for all of a user's projects."""
    return Path(os.environ.get("SKILLJUDGE_DATA") or user_cache_path("skilljudge"))


def load_config(**flags: Any) -> Config:
    """The settings in force here. A flag that is None, or an empty list, was not given."""
    here = Path.cwd()
    file = _find_file(here)
    stored = _read_file(file) if file else Config(root=here)
    given = {key: value for key, value in flags.items() if value is not None and value not in ([], ())}
    try:
        overrides = Config.model_validate(given)
    except ValidationError as error:
        raise InputError("--" + _explain(error).replace("_", "-", 1)) from None
    config = stored.model_copy(update={key: getattr(overrides, key) for key in overrides.model_fields_set})
    return config.model_copy(update=_usual_folders(config))


def save_judge(spec: str) -> Path:
    """Name the judge in the file in force, which names none; or in a new one here, where the root is without one."""
    here = Path.cwd()
    file = _find_file(here) or here / CONFIG_NAME
    exists = file.exists()
    if not exists and real(Path.home()).is_relative_to(here):
        raise InputError("a file here would be taken for the root of every project below it", file)
    if exists and not os.access(file, os.W_OK):
        raise InputError("is read-only", file)
    before = file.read_bytes() if exists else b""
    encoding = json.detect_encoding(before)
    text = before.decode(encoding, "surrogateescape")
    line = f"judge = {json.dumps(spec, ensure_ascii=False)}" + ("\r\n" if "\r\n" in text else "\n")
    # Below a table's header it would be that table's key. Only the comment that heads the file stays above it.
    heading = re.match(r"(?:#.*\n)+\s*\n", text)
    place = heading.end() if heading else 0
    after = (text[:place] + line + text[place:]).encode(encoding, "surrogateescape")
    parse_toml(decode(after), file)
    write_whole(real(file), after, stat.S_IMODE(file.stat().st_mode) if exists else 0o666)
    return file


def _find_file(here: Path) -> Path | None:
    for folder in (here, *here.parents):
        if (folder / CONFIG_NAME).is_file():
            return folder / CONFIG_NAME
        if (folder / ".git").exists():
            break
    return None


def _read_file(file: Path) -> Config:
    text = read_text(file)
    try:
        return Config.model_validate({"root": ".", **parse_toml(text, file)}, context={"base": file.parent})
    except ValidationError as error:
        key = next(str(part) for part in reversed(error.errors()[0]["loc"]) if isinstance(part, str))
        place = re.search(rf"^[ \t]*(\[[^\n]*)?\b{re.escape(key)}\b", text, re.MULTILINE)
        line = text.count("\n", 0, place.start()) + 1 if place else None
        raise InputError(_explain(error), file, line) from None


def _explain(error: ValidationError) -> str:
    first = error.errors()[0]
    keys = [part for part in first["loc"] if isinstance(part, str)]
    if first["type"] == "extra_forbidden":
        return f'unknown key "{".".join(keys)}". {suggest(keys[-1], _keys_of_table(keys[0] if keys[1:] else None))}'
    got = "" if first["type"] == "missing" else f", not {first['input']!r}"
    return f"{'.'.join(keys)}: {first['msg'].replace('Input should', 'should')}{got}"


def _keys_of_table(name: str | None) -> list[str]:
    table: Any = Config.model_fields[name].annotation if name else Config
    table = (get_args(table) or (table,))[-1]
    return [field.alias or key for key, field in table.model_fields.items()]


def _dataset_folder(config: Config) -> Path | None:
    """`tasks/` or `tasks-extra/`: in the scenario folder or the project, or beside the one that is named."""
    if config.dataset is None:
        return None
    top, name = config.scenarios or config.root, "tasks-extra" if config.dataset.startswith("extra") else "tasks"
    beside = [top.with_name(name)] if top.name in ("tasks", "tasks-extra") else []
    itself = [_with_tasks(config.scenarios)] if name == "tasks" else []
    if found := next((folder for folder in (top / name, *beside, *itself) if folder and folder.is_dir()), None):
        return found
    raise InputError(f"--dataset {config.dataset} needs a {name}/ folder here. Name its parent with --scenarios", top)


def _with_tasks(folder: Path | None) -> Path | None:
    marks = ("task.toml", "task.md", "*/task.toml", "*/task.md")
    return folder if folder and any(any(folder.glob(mark)) for mark in marks) else None


def _usual_folders(config: Config) -> Mapping[str, Path | None]:
    def first(*names: str) -> Path | None:
        places = (config.root / parent / name for parent in ("", "evals") for name in names)
        return next((place for place in places if place.is_dir()), None)

    one_skill = config.root if (config.root / "SKILL.md").is_file() else None
    plugins = config.root if (config.root / ".claude-plugin").is_dir() else None
    scenarios = _dataset_folder(config) or config.scenarios or first("scenarios") or _with_tasks(first("tasks"))
    beside_scenarios = config.root / "evals" if scenarios == config.root / "evals" / "scenarios" else config.root
    return {
        "scenarios": scenarios,
        "skills": config.skills or first("skills") or one_skill or first(".claude/skills", ".agents/skills") or plugins,
        "baselines": config.baselines or first("baselines", "baseline") or beside_scenarios / "baselines",
    }
