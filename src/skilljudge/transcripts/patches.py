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
    """The content after the hunks, or None if one does not fit. A long file is searched, never split into lines."""
    text = "\n" + content.removesuffix("\n") + "\n" if content else "\n"
    at, shift = 0, 0  # `at` is always the offset of the newline before a line
    parts = [None, None, None, *_HUNK_HEAD.split(diff)]
    for number, count, anchor, hunk in zip(parts[::4], parts[1::4], parts[2::4], parts[3::4], strict=True):
        if anchor:
            at = _past_line(text, anchor.strip(), at)
        if not hunk or not hunk.strip():
            continue
        rows = [row or " " for row in hunk.removesuffix("\n").split("\n")]
        old = "".join(f"\n{row[1:]}" for row in rows if row[0] in " -")
        new = "".join(f"\n{row[1:]}" for row in rows if row[0] in " +")
        if number:
            at = _near_line(text, old, max(0, int(number) - (count != "0") + shift))
        elif not old or "*** End of File" in rows:
            at = max(0, len(text) - 1 - len(old))
        if (found := text.find(old + "\n", at)) < 0:
            return None
        text = "".join((text[:found], new, text[found + len(old) :]))
        at, shift = found + len(new), shift + new.count("\n") - old.count("\n")
    return text[1:]


def _past_line(text: str, line: str, start: int) -> int:
    """The end of the first line from `start` on that reads so, whatever its indentation; else `start`."""
    end = start
    while line and (found := text.find(line, end)) >= 0:
        end = text.find("\n", found)
        if text[text.rfind("\n", 0, found) : end].strip() == line:
            return end
    return start


def _near_line(text: str, old: str, index: int) -> int:
    """Where to look for the lines that a hunk puts at this index. Lines are counted only if these occur twice."""
    first = text.find(old + "\n")
    if old and first >= 0 and text.find(old + "\n", first + 1) < 0:
        return first
    lines = text.split("\n", index + 1)
    return len(text) - len(lines[-1]) - 1 if len(lines) > index + 1 else len(text)
