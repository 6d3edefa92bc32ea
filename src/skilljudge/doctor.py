"""What is installed, logged in and missing."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

from skilljudge.agents.launch import agent_readiness
from skilljudge.agents.program import CliAgent
from skilljudge.agents.table import AGENTS, find_agent
from skilljudge.checks.machine import toolchain_readiness
from skilljudge.core.config import Config
from skilljudge.core.errors import InputError, Readiness
from skilljudge.judge.panel import judge_readiness
from skilljudge.sandbox.confine import BACKENDS, named_backend, way_to_confine
from skilljudge.suites.project import Project

FORMAT_VERSION = 1
_JUDGES = ("local", "anthropic:MODEL", "openai:MODEL", "claude", "codex")


@dataclass(frozen=True)
class Item:
    readiness: Readiness
    needed: bool  # `run` would not start here without it


@dataclass(frozen=True)
class Checkup:
    groups: dict[str, list[Item]]

    @property
    def lacking(self) -> list[Readiness]:
        items = (item for group in self.groups.values() for item in group)
        return [item.readiness for item in items if item.needed and not item.readiness.ready]

    def as_json(self) -> dict[str, Any]:
        groups = {
            name: [{**asdict(item.readiness), "needed": item.needed} for item in items]
            for name, items in self.groups.items()
        }
        return {"format_version": FORMAT_VERSION, "ready": not self.lacking, **groups}


def examine(config: Config) -> Checkup:
    """Ask every agent, judge, toolchain and sandbox. Nothing is sent to a model."""
    clis = [name for name, agent in AGENTS.items() if issubclass(agent, CliAgent)]
    with ThreadPoolExecutor() as pool:
        toolchains = pool.submit(_toolchains, config)
        agents = _group(
            pool, lambda spec: agent_readiness(find_agent(spec, config)), config.agent, (*clis, *config.agents)
        )
        judges = _group(pool, partial(judge_readiness, config=config), config.judge, _JUDGES)
    sandboxes = [Item(one.readiness(), config.sandbox == name) for name, one in BACKENDS.items() if one.confines]
    if config.sandbox == "none" or not named_backend(config.sandbox).readiness().ready:
        unconfined = BACKENDS["none"].readiness()
        if config.sandbox == "auto" and BACKENDS["docker"].readiness().ready:
            unconfined = replace(unconfined, mend=way_to_confine())
        sandboxes.append(Item(unconfined, config.sandbox in ("auto", "none")))
    return Checkup({"agents": agents, "judges": judges, "toolchains": toolchains.result(), "sandboxes": sandboxes})


def _group(
    pool: ThreadPoolExecutor, ask: Callable[[str], Readiness], chosen: tuple[str, ...], known: tuple[str, ...]
) -> list[Item]:
    """The chosen ones, and then the other known ones."""
    names = {spec.partition(":")[0] for spec in chosen}
    specs = list(dict.fromkeys([*chosen, *(spec for spec in known if spec.partition(":")[0] not in names)]))
    answers = zip(specs, pool.map(ask, specs), strict=True)
    return [Item(Readiness(spec, got.ready, got.detail, got.mend), spec in chosen) for spec, got in answers]


def _toolchains(config: Config) -> list[Item]:
    try:
        scenarios = Project(config).suite.scenarios
    except InputError:
        scenarios = ()  # `check` is the command that explains a broken suite
    used = {item.name: item for item in toolchain_readiness(config, scenarios)}
    every = used | {item.name: item for item in toolchain_readiness(config)}
    return [Item(item, config.strict and name in used) for name, item in every.items()]
