"""A survey of logs, as JSON and for the terminal."""

from datetime import UTC, datetime
from math import ceil
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from skilljudge.authoring.usage.misses import Miss
from skilljudge.authoring.usage.survey import SkillUsage, Survey
from skilljudge.core.errors import display_path
from skilljudge.reports.console import one_line, open_console, print_hanging, printable
from skilljudge.reports.wording import UNKNOWN, count, tokens
from skilljudge.sandbox.redact import redact

_CHARACTERS_A_TOKEN = 4
_MISSES_SHOWN = 10
_FILES_SHOWN = 5


def usage_document(survey: Survey) -> dict[str, Any]:
    return {
        "sessions": survey.sessions,
        "partial_sessions": survey.partial_sessions,
        "unreadable": survey.unreadable,
        "skills": list(map(_skill_document, survey.skills)),
        "never_loaded": survey.never_loaded,
        "possible_misses": list(map(_miss_document, survey.misses)),
    }


def _skill_document(skill: SkillUsage) -> dict[str, Any]:
    return {
        "name": skill.name,
        "loads": skill.loads,
        "sessions": skill.sessions,
        "failed_loads": skill.failed_loads,
        "last_used": _last_used(skill),
        "companion_files": dict(_most_read(skill)),
        "text_tokens": _text_tokens(skill),
        "session_tokens": skill.session_tokens,
    }


def _miss_document(miss: Miss) -> dict[str, Any]:
    return {
        "skill": miss.skill,
        "prompt": redact(miss.prompt.text),
        "log": str(miss.log.path),
        "session": miss.log.session,
        "turn": miss.prompt.turn,
        "score": round(miss.score, 1),
        "loaded_later": miss.loaded_later,
    }


def _last_used(skill: SkillUsage) -> str | None:
    if skill.last_used is None:
        return None
    try:
        return datetime.fromtimestamp(skill.last_used, UTC).isoformat(timespec="seconds")
    except (ValueError, OverflowError, OSError):
        return None


def _most_read(skill: SkillUsage) -> list[tuple[str, int]]:
    return sorted(skill.companion_files.items(), key=lambda item: (-item[1], item[0]))


def _text_tokens(skill: SkillUsage) -> int:
    return ceil(skill.characters / _CHARACTERS_A_TOKEN)


def print_usage(survey: Survey) -> None:
    console = open_console()
    tried = [skill for skill in survey.skills if skill.loads or skill.failed_loads]
    loaded = sum(skill.loads > 0 for skill in tried)
    console.print(f"{count(loaded, 'skill')} loaded in {count(survey.sessions, 'session')}.", style="bold")
    if survey.unreadable:
        console.print(f"Left out: {count(survey.unreadable, 'file')} that could not be read.")
    if survey.partial_sessions:
        console.print(f"The logs of {count(survey.partial_sessions, 'session')} may hide a load.")
    if tried:
        console.print()
        console.print(_table(tried))
    _print_companion_files(console, [skill for skill in tried if skill.companion_files])
    _print_names(console, "Never loaded", [name for name in survey.never_loaded if name in survey.on_disk])
    offered = [name for name in survey.never_loaded if name not in survey.on_disk]
    _print_names(console, "Offered by the CLI, and never loaded", offered)
    if survey.misses:
        _print_misses(console, survey.misses)
    elif not survey.on_disk:
        console.print("\nTo look for prompts that a skill missed, name its folder with --skills.", style="dim")


def _table(skills: list[SkillUsage]) -> Table:
    table = Table(box=None, pad_edge=False)
    table.add_column("Skill", overflow="fold")
    for heading in ("Loads", "Sessions", "Failed", "Last use", "Own\ntokens", "Session\ntokens"):
        table.add_column(heading, justify="right", no_wrap=True)
    for skill in skills:
        counts = (f"{number:,}" for number in (skill.loads, skill.sessions, skill.failed_loads))
        day = (_last_used(skill) or UNKNOWN).partition("T")[0]
        spent = (tokens(_text_tokens(skill)), tokens(skill.session_tokens))
        details = (day, *spent) if skill.loads else ()
        table.add_row(Text(one_line(skill.name, 80)), *counts, *details)
    return table


def _print_companion_files(console: Console, skills: list[SkillUsage]) -> None:
    if skills:
        console.print("\nCompanion files read", style="bold")
    for skill in skills:
        files = [f"{file} ({reads:,})" for file, reads in _most_read(skill)]
        if len(files) > _FILES_SHOWN:
            files[_FILES_SHOWN:] = [f"and {len(files) - _FILES_SHOWN:,} more"]
        print_hanging(console, "  ", Text(one_line(f"{skill.name}: {', '.join(files)}", 1000)))


def _print_names(console: Console, heading: str, names: list[str]) -> None:
    if names:
        console.print(f"\n{heading}", style="bold")
        print_hanging(console, "  ", Text(", ".join(one_line(name, 80) for name in names)))


def _print_misses(console: Console, misses: list[Miss]) -> None:
    console.print("\nPossible misses, guessed from the words that a prompt shares with a skill", style="bold")
    for miss in misses[:_MISSES_SHOWN]:
        print_hanging(console, "  ", Text(one_line(f'{miss.skill}: "{redact(miss.prompt.text)}"', 220)))
        place = [display_path(miss.log.path), miss.log.session, f"turn {miss.prompt.turn}"]
        if miss.loaded_later:
            place.append("loaded later")
        console.print(Text(f"    {printable(', '.join(filter(None, place)))}", "dim"), soft_wrap=True)
    if len(misses) > _MISSES_SHOWN:
        console.print(f"  --json has {len(misses) - _MISSES_SHOWN:,} more.", style="dim")
    console.print("To make a scenario of one: skilljudge draft SKILL --from LOG --turn N", style="dim")
