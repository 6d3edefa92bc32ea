"""The machine tier: a scenario's `machine_checkable` strings and its rules, as checks."""

from collections.abc import Iterable
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

from skilljudge.checks.code.report import Missing, Unmeasured
from skilljudge.core.config import CONFIG_NAME, Config
from skilljudge.core.errors import InputError, Readiness
from skilljudge.core.results.records import Outcome
from skilljudge.core.scenario import Check, Grader, GradingContext, Scenario

if TYPE_CHECKING:
    from skilljudge.checks.code.toolchain import Toolchain

HOW_TO_BIND = (
    "Name a toolchain in it (tsc, node --check, cargo build, cargo test, pytest, bash -n, Python syntax, valid JSON, "
    "YAML or TOML, git commands match real CLI syntax), "
    f"or declare a command under [toolchains.NAME] in {CONFIG_NAME}."
)
# Modules of `checks.code` with a `bind`. A string is offered to each group in turn, until one binds it.
_GROUPS = (
    ("declared",),
    ("commands.toolchain",),
    ("typescript.toolchain", "javascript", "rust.toolchain", "python.toolchain", "shell", "data"),
)
_USUAL = "tsc, node --check, cargo build, pytest, bash -n"


@dataclass(frozen=True)
class Unbound:
    """A string that names nothing that we can run."""

    def grade(self, context: GradingContext) -> Outcome:
        return Outcome.skipped("unsupported", f"it binds to no toolchain. {HOW_TO_BIND}")


def machine_checks(scenario: Scenario, config: Config) -> list[Check]:
    """Starts no program: that waits until a check is graded."""
    checks = []
    for number, text in enumerate(scenario.machine_checkable, 1):
        from skilljudge.checks.code.check import CodePasses

        toolchains = bind(text, config)
        grader: Grader = CodePasses(text, toolchains) if toolchains else Unbound()
        checks.append(Check(f"m{number}", "machine", text, grader, slow=bool(toolchains)))
    for number, rule in enumerate(scenario.rules, 1):
        from skilljudge.checks.rules.check import rule_check

        checks.append(rule_check(rule, number, scenario))
    return checks


def bind(text: str, config: Config) -> "tuple[Toolchain, ...]":
    """The toolchains that a `machine_checkable` string names. It is prose, and is never executed."""
    for group in _GROUPS:
        modules = [import_module(f"skilljudge.checks.code.{name}") for name in group]
        if found := tuple(toolchain for module in modules for toolchain in module.bind(text, config)):
            return found
    return ()


def checker_versions(scenario: Scenario, config: Config) -> list[object]:
    """What its machine checks depend on beyond the scenario and the config: the files of declared commands."""
    if not config.toolchains:
        return []
    toolchains = [toolchain for text in scenario.machine_checkable for toolchain in bind(text, config)]
    return [version for toolchain in toolchains for version in toolchain.versions(config)]


def toolchain_readiness(config: Config, scenarios: Iterable[Scenario] | None = None) -> list[Readiness]:
    """A line for each toolchain that the scenarios need; with none given, for the usual and the declared ones."""
    if scenarios is None:
        texts = [_USUAL, *(next(iter(table.match), name) for name, table in config.toolchains.items())]
    else:
        texts = [text for scenario in scenarios for text in scenario.machine_checkable]
    bound = [toolchain for text in dict.fromkeys(texts) for toolchain in bind(text, config)]
    needed = {part.name: part for toolchain in bound for part in toolchain.parts()}
    return [_readiness(toolchain, config) for toolchain in needed.values()]


def _readiness(toolchain: "Toolchain", config: Config) -> Readiness:
    from skilljudge.checks.code.programs import require_confinement

    try:
        version = toolchain.probe(config)
        if toolchain.executes:
            require_confinement(config)
    except Missing as missing:
        return Readiness(toolchain.name, False, f"{missing.what} is not installed", missing.mend)
    except (Unmeasured, InputError, OSError) as error:
        return Readiness(toolchain.name, False, str(error))
    return Readiness(toolchain.name, True, version)
