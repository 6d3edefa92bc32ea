"""A plugin in Claude Code's layout: its manifest, which skills are its own, and what else it holds."""

import logging
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from skilljudge.core.errors import InputError
from skilljudge.core.files.data import parse_json
from skilljudge.core.files.paths import absolute, real
from skilljudge.core.files.text import read_text

log = logging.getLogger(__name__)

PLUGIN_MANIFEST = ".claude-plugin/plugin.json"
MARKETPLACE = ".claude-plugin/marketplace.json"
MCP_FILE = ".mcp.json"
ROOT_VARIABLE = "CLAUDE_PLUGIN_ROOT"

# For each part, its key in the manifest and its usual place.
_PARTS = {
    "hooks": ("hooks", "hooks/hooks.json"),
    "subagents": ("agents", "agents"),
    "commands": ("commands", "commands"),
    "language servers": ("lspServers", ".lsp.json"),
    "output styles": ("outputStyles", "output-styles"),
}
_LISTING_KEYS = ("source", "category", "tags", "strict")  # of a marketplace's entry, and no part of a manifest
_NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,99}", re.ASCII)
_MOST_LEVELS = 8  # from a skill up to its marketplace


@dataclass(frozen=True)
class Plugin:
    """One that cannot be read keeps its error, which is raised when it is to be installed."""

    name: str
    folder: Path
    manifest: Mapping[str, Any] = field(default_factory=dict)  # with what its marketplace adds
    skill_places: tuple[str, ...] = ()  # the folders of its skills, below its own
    unreadable: InputError | None = None
    project: Path | None = None  # as a skill has them
    withheld: tuple[Path, ...] = ()

    @property
    def parts(self) -> list[str]:
        """What it has that only a CLI can load."""
        return [
            part for part, (key, place) in _PARTS.items() if self.manifest.get(key) or (self.folder / place).exists()
        ]

    @property
    def places(self) -> list[Path]:
        """Where its layout has its parts, which tells them from the rest of a repository that it is the top of."""
        usual = (Path(place).parts[0] for _, place in _PARTS.values())
        named = (place for key, _ in _PARTS.values() for place in _listed(self.manifest.get(key)))
        names = [*usual, *(place for place in named if isinstance(place, str)), MCP_FILE, ".claude-plugin"]
        return [*(absolute(self.folder / name) for name in names), self.evals]

    @property
    def evals(self) -> Path:
        experimental = self.manifest.get("experimental")
        named = experimental.get("evals") if isinstance(experimental, dict) else None
        return absolute(self.folder / (named if isinstance(named, str) else "evals"))

    def place_of(self, skill_folder: Path) -> str | None:
        wanted = real(skill_folder)
        return next((place for place in self.skill_places if real(self.folder / place) == wanted), None)

    def mcp_servers(self) -> dict[str, Any]:
        """Each server's settings, as written. The manifest may hold them, or name files that do."""
        sources = _listed(self.manifest.get("mcpServers"))
        if (self.folder / MCP_FILE).exists():
            sources.insert(0, MCP_FILE)
        servers: dict[str, Any] = {}
        for source in sources:
            found = self._server_file(source) if isinstance(source, str) else source
            found = found.get("mcpServers", found) if isinstance(found, dict) else found
            if not isinstance(found, dict):
                raise InputError('"mcpServers" should give each server\'s settings under its name', self.folder)
            servers |= found
        return servers

    def _server_file(self, name: str) -> dict[str, Any]:
        if not name.endswith(".json") or not absolute(self.folder / name).is_relative_to(self.folder):
            cause = f'"mcpServers" names {name}, and only a JSON file inside the plugin is supported'
            raise InputError(cause, self.folder / PLUGIN_MANIFEST)
        return _read_object(self.folder / name)


class PluginFinder:
    """It reads each manifest once, however many skills lie below it."""

    def __init__(self) -> None:
        self._found: dict[Path, list[Plugin]] = {}
        self._unreadable: dict[Path, InputError] = {}  # marketplaces

    def owner_of(self, skill_folder: Path) -> Plugin | None:
        """A marketplace is asked before the plugin's own manifest, as its entry may add to that."""
        places = [place for start in (skill_folder, real(skill_folder)) for place in _upwards(start)]
        plugins = (plugin for place in reversed(places) for plugin in self._at(place))
        owner = next((plugin for plugin in plugins if plugin.place_of(skill_folder)), None)
        error = next((self._unreadable[place] for place in places if place in self._unreadable), None)
        if owner is None and error:  # it may be a plugin's, and would fail without the rest of that
            return Plugin(skill_folder.name, skill_folder, skill_places=(".",), unreadable=error)
        return owner

    def _at(self, folder: Path) -> list[Plugin]:
        """Those that its marketplace lists, and the one that it is."""
        if folder not in self._found:
            plugins = self._listed_at(folder)
            if os.access(folder / PLUGIN_MANIFEST, os.F_OK) and all(plugin.folder != folder for plugin in plugins):
                plugins.append(_read_plugin(folder, {}))
            self._found[folder] = plugins
        return self._found[folder]

    def _listed_at(self, folder: Path) -> list[Plugin]:
        try:
            return _marketplace(folder) if os.access(folder / MARKETPLACE, os.F_OK) else []
        except InputError as error:
            log.warning("%s\nOnly plugins with a plugin.json of their own can be run.", error)
            self._unreadable[folder] = error
            return []


def _upwards(folder: Path) -> list[Path]:
    places = []
    for place in (folder, *folder.parents)[:_MOST_LEVELS]:
        places.append(place)
        if os.access(place / ".git", os.F_OK):
            break
    return places


def _marketplace(folder: Path) -> list[Plugin]:
    """Only those that lie in its folder: nothing is fetched."""
    marketplace = _read_object(folder / MARKETPLACE)
    metadata = marketplace.get("metadata")
    below = str(metadata.get("pluginRoot", "")) if isinstance(metadata, dict) else ""
    plugins = []
    for entry in _listed(marketplace.get("plugins")):
        if not isinstance(entry, dict) or not isinstance(source := entry.get("source"), str):
            continue
        places = (absolute(folder / source), absolute(folder / below / source))
        place = next((one for one in places if os.path.isdir(one) and one.is_relative_to(folder)), None)  # noqa: PTH112
        if place:
            plugins.append(_read_plugin(place, entry, shares_folder=place == folder))
    return plugins


def _read_plugin(folder: Path, entry: Mapping[str, Any], shares_folder: bool = False) -> Plugin:
    """Entries that share the marketplace's own folder each have only the skills that they list."""
    manifest = {key: value for key, value in entry.items() if key not in _LISTING_KEYS}
    unreadable = None
    try:
        if (folder / PLUGIN_MANIFEST).exists():
            manifest |= _read_object(folder / PLUGIN_MANIFEST)
        if not isinstance(manifest.get("name"), str) or not _NAME.fullmatch(manifest["name"]):
            raise InputError('a plugin needs a "name" of letters, digits, "-", "_" and "."', folder / PLUGIN_MANIFEST)
    except InputError as error:
        unreadable = error
    named = [place for place in _listed(manifest.get("skills")) if isinstance(place, str)]
    if not (shares_folder and entry.get("skills")):
        named += ["skills", "."] if (folder / "SKILL.md").is_file() else ["skills"]
    name = folder.name if unreadable else manifest["name"]
    return Plugin(name, folder, manifest, skill_places(folder, named), unreadable)


def skill_places(folder: Path, named: list[str]) -> tuple[str, ...]:
    """Each name is a skill's folder, or a folder of them."""
    places = []
    for place in (absolute(folder / name) for name in named):
        if os.path.isdir(place) and place.is_relative_to(folder):  # noqa: PTH112 (never raises)
            places += [place] if (place / "SKILL.md").is_file() else [page.parent for page in place.glob("*/SKILL.md")]
    return tuple(sorted({place.relative_to(folder).as_posix() for place in places}))


def _read_object(file: Path) -> dict[str, Any]:
    data = parse_json(read_text(file), file)
    if not isinstance(data, dict):
        raise InputError("should hold an object with keys", file)
    return data


def _listed(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, list) else [value]
