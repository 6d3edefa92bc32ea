"""A user's request, taken from a session log."""

import logging
from pathlib import Path

from skilljudge.authoring.target import closeness
from skilljudge.core.config import Config
from skilljudge.core.errors import InputError
from skilljudge.core.skills.model import Skill
from skilljudge.sandbox.redact import config_secrets, redact
from skilljudge.transcripts.read import read_transcript

log = logging.getLogger(__name__)


def request_in(path: Path, turn: int | None, skill: Skill, config: Config) -> str:
    """That turn of the user's, counted from 1, or else the one nearest to the skill. It is redacted."""
    transcript = read_transcript(path)
    turns = [event.text.strip() for event in transcript.events if event.kind == "user" and not event.subagent]
    if not turns and transcript.query:
        turns = [transcript.query.strip()]
    if not any(turns):
        raise InputError("holds no message of a user's. --from takes a session log", path)
    if turn is None:
        turn = _nearest_turn(turns, skill, path)
    if not 1 <= turn <= len(turns):
        raise InputError(f"has no turn {turn}. Give --turn a number from 1 to {len(turns)}", path)
    if not turns[turn - 1]:
        raise InputError(f"turn {turn} has no text", path)
    if len(turns) > 1:
        log.info("Taking turn %d of %d, without the others. --turn chooses another.", turn, len(turns))
    request = redact(config_secrets(config).scrub(turns[turn - 1]))
    return request.encode(errors="replace").decode()


def _nearest_turn(turns: list[str], skill: Skill, path: Path) -> int:
    scores = closeness(turns, skill)
    if len(turns) > 1 and not any(scores):
        cause = f"none of its {len(turns)} turns shares a word with the description of {skill.name}"
        raise InputError(f"{cause}. Choose one with --turn", path)
    return scores.index(max(scores)) + 1
