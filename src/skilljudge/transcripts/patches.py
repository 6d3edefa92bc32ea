"""Patches, in the `*** Begin Patch` form that several agents use and as unified diffs."""

import re

from skilljudge.core.events import Change

_SECTION = re.compile(r"^\*\*\* (Add|Update|Delete) File: *(.+)\n?(?:\*\*\* Move to: *(.+)\n?)?", re.MULTILINE)
_FILE_PAIR = re.compile(r"^--- (?:a/)?([^\t\n]+).*\n\+\+\+ (?:b/)?([^\t\n]+).*\n", re.MULTILINE)
_HUNK_HEAD = re.compile(r"^@@(?: -(\d{1,9})(?:,(\d{1,9}))? \+\S+ @@.*| ?(.*))\n?", re.MULTILINE)


def parse_patch(patch: str) -> list[Change]:
    """What the patch does, file by file."""
    parts = _SECTION.split(patch.partition("\n*** End Patch")[0] + "\n")
    if len(parts) == 1:
        return _parse_unified(patch)
    changes = []
    for action, path, moved_to, body in zip(parts[1::4], parts[2::4], parts[3::4], parts[4::4], strict=True):
        if action == "Update":
            changes.append(Change(path.strip(), diff=body, moved_to=moved_to and moved_to.strip()))
        else:
            changes.append(Change(path.strip(), action == "Delete", _added(body) if action == "Add" else None))
    return changes


def _parse_unified(patch: str) -> list[Change]:
    parts = _FILE_PAIR.split(patch)
    changes = []
    for before, after, body in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        if after == "/dev/null":
            changes.append(Change(before, deleted=True))
        elif before == "/dev/null":
            changes.append(Change(after, content=_added(body)))
        else:
            changes.append(Change(after, diff=body.partition("\ndiff --git ")[0]))
    return changes


def _added(body: str) -> str:
    text = "".join(line[1:] + "\n" for line in body.split("\n") if line.startswith("+"))
    return text.removesuffix("\n") if "\n\\ No newline" in body else text


def apply_diff(content: str, diff: str) -> str | None:
    """The content after the hunks, or None if one does not fit."""
    lines, at, shift = content.removesuffix("\n").split("\n") if content else [], 0, 0
    parts = [None, None, None, *_HUNK_HEAD.split(diff)]
    for number, count, anchor, hunk in zip(parts[::4], parts[1::4], parts[2::4], parts[3::4], strict=True):
        if anchor:
            at = next((n + 1 for n in range(at, len(lines)) if lines[n].strip() == anchor.strip()), at)
        if not hunk or not hunk.strip():
            continue
        rows = [row or " " for row in hunk.removesuffix("\n").split("\n")]
        old = [row[1:] for row in rows if row[0] in " -"]
        new = [row[1:] for row in rows if row[0] in " +"]
        if number:
            at = max(0, int(number) - (count != "0") + shift)
        elif not old or "*** End of File" in rows:
            at = max(0, len(lines) - len(old))
        places = (n for n in range(at, len(lines) - len(old) + 1) if lines[n : n + len(old)] == old)
        if (found := next(places, None)) is None:
            return None
        lines[found : found + len(old)] = new
        at, shift = found + len(new), shift + len(new) - len(old)
    return "".join(line + "\n" for line in lines)
