"""Installing an arm's plugins in a trial's home, and saying what of them an agent will not get."""

import json
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from skilljudge.agents.base import Agent, Trial
from skilljudge.core.skills.model import Skill, plugin_files, plugins_of, stage_skills, staged_files
from skilljudge.core.skills.plugin import MCP_FILE, PLUGIN_MANIFEST, ROOT_VARIABLE, Plugin

_ROOT = f"${{{ROOT_VARIABLE}}}".encode()


def install_skills(trial: Trial, skills_folder: Path, plugins_folder: Path) -> dict[str, Path]:
    """Give the agent the arm's skills, each with its whole plugin. Returns where the plugins are, by name."""
    skills, agent = trial.arm.skills, trial.agent
    installed = {plugin.name: plugins_folder / plugin.name for plugin in plugins_of(skills)}
    for plugin in plugins_of(skills):
        _install(plugin, trial, installed[plugin.name])
    apart = [skill for skill in skills if not (skill.plugin and "skills" in agent.plugin_parts)]
    stage_skills(apart, skills_folder)
    for skill in skills:
        if skill.plugin and "variables" not in agent.plugin_parts:
            root = installed[skill.plugin.name]
            folder = skills_folder / skill.staged_as if skill in apart else root / skill.plugin_place
            _fill_in_root(folder / skill.file_name, root)
    return installed


def _install(plugin: Plugin, trial: Trial, into: Path) -> None:
    """Its skills are the arm's versions of them. Its MCP servers are left out, as we serve them."""
    if plugin.unreadable:
        raise plugin.unreadable
    files = plugin_files(plugin, (*trial.skills, *trial.arm.skills))
    for skill in trial.arm.skills:
        if skill.plugin and skill.plugin.name == plugin.name:
            files |= {Path(skill.plugin_place, file.relative_to(skill.folder)): file for file in staged_files(skill)}
    for name, file in files.items():
        if name not in (Path(MCP_FILE), Path(PLUGIN_MANIFEST)):
            (into / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, into / name)
    manifest = {key: value for key, value in plugin.manifest.items() if key != "mcpServers"}
    (into / PLUGIN_MANIFEST).parent.mkdir(parents=True, exist_ok=True)
    (into / PLUGIN_MANIFEST).write_text(json.dumps(manifest, indent=2), encoding="utf-8")


def _fill_in_root(page: Path, root: Path) -> None:
    text = page.read_bytes()
    if _ROOT in text:
        page.unlink()  # it may be read-only
        page.write_bytes(text.replace(_ROOT, bytes(root)))


def shortfalls(agent: Agent, skills: Sequence[Skill]) -> Iterator[str]:
    """How a trial of this agent differs from one with each plugin installed by the agent itself."""
    for plugin in plugins_of(skills):
        if missing := [part for part in plugin.parts if part not in agent.plugin_parts]:
            yield f"{agent.spec.name} runs without these parts of the plugin {plugin.name}: {', '.join(missing)}."
        pages = (skill.file for skill in skills if skill.plugin == plugin)
        if "variables" not in agent.plugin_parts and any(_ROOT in page.read_bytes() for page in pages):
            yield (
                f"The plugin {plugin.name} uses {_ROOT.decode()} in a skill. It is filled in for {agent.spec.name} "
                "here, and may not be for your users."
            )
