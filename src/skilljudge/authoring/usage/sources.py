"""Where the session logs are, and the skills that the CLIs offer in them."""

import logging
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from skilljudge.agents.logins import user_folder
from skilljudge.authoring.usage.session import Log
from skilljudge.core.errors import InputError
from skilljudge.core.skills.model import Skill, find_skills
from skilljudge.transcripts.formats.opencode import database_sessions
from skilljudge.transcripts.read import find_transcripts, has_parent

log = logging.getLogger(__name__)

_DATABASES = "opencode*.db"


def usual_places() -> dict[Path, str]:
    """Each CLI's folder of logs, and the pattern of the logs in it."""
    return {
        user_folder("CLAUDE_CONFIG_DIR", ".claude") / "projects": "*/*.jsonl",
        user_folder("CODEX_HOME", ".codex") / "sessions": "**/rollout-*.jsonl",
        user_folder("CODEX_HOME", ".codex") / "archived_sessions": "**/rollout-*.jsonl",
        user_folder("GEMINI_CLI_HOME", "") / ".gemini/tmp": "*/chats/session-*.json*",
        user_folder("XDG_DATA_HOME", ".local/share") / "opencode": _DATABASES,
        user_folder("COPILOT_HOME", ".copilot") / "session-state": "*/events.jsonl",
        Path.home() / ".cursor/projects": "*/agent-transcripts/**/*.jsonl",
    }


def installed_skills() -> list[Skill]:
    """The skills that the user has installed for every project."""
    folders = (
        user_folder("CLAUDE_CONFIG_DIR", ".claude"),
        user_folder("CODEX_HOME", ".codex"),
        user_folder("GEMINI_CLI_HOME", "") / ".gemini",
        user_folder("XDG_CONFIG_HOME", ".config") / "opencode",
        user_folder("COPILOT_HOME", ".copilot"),
        Path.home() / ".agents",
        Path.home() / ".cursor",
    )
    places = filter(os.path.isdir, (folder / "skills" for folder in folders))
    found = (skill for place in places for skill in find_skills(place))
    return [skill for skill in found if skill.folder.parent.name != ".system"]  # Codex's own


def find_logs(paths: Sequence[Path]) -> tuple[list[Log], int]:
    """The logs in these files and folders, or else in the usual places; and how many files could not be opened."""
    if paths:
        files, _ = find_transcripts(paths)
        files += [database for path in paths if path.is_dir() for database in sorted(path.rglob(_DATABASES))]
    else:
        files = [file for folder, pattern in usual_places().items() for file in sorted(folder.glob(pattern))]
    named = set(paths)
    logs: list[Log] = []
    unreadable = 0
    for file in {os.path.realpath(file): file for file in files}.values():
        if has_parent(file) and named != {file}:
            continue
        try:
            logs += _logs_in(file, file in named)
        except InputError as error:
            log.warning("%s", error)
            unreadable += 1
    return logs, unreadable


def _logs_in(file: Path, named: bool) -> Iterator[Log]:
    try:
        size = file.stat().st_size
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", file) from None
    if file.suffix != ".db":
        yield Log(file, size, named)
        return
    sessions = database_sessions(file)
    for session in sessions:
        yield Log(file, size // len(sessions), named=False, session=session)
