"""A log keeps the turns that its user took back. Each function here gives one CLI's rows without them."""

from collections.abc import Callable

from skilljudge.transcripts.formats.vendors import Row, integer, obj, objs, string


def live_claude_rows(rows: list[Row], is_prompt: Callable[[Row], bool]) -> list[Row]:
    """The log is a tree. Parallel calls fork it too, so a branch is dead only if a live prompt took its place."""
    nodes = {row["uuid"]: row for row in rows if string(row.get("uuid")) and not row.get("isSidechain")}
    parents = {id: string(row.get("parentUuid") or row.get("logicalParentUuid")) for id, row in nodes.items()}
    live: set[str] = set()
    id = next((id for id in reversed(nodes) if nodes[id].get("type") in ("user", "assistant")), "")
    while id in nodes and id not in live:
        live.add(id)
        id = parents[id]
    if not any(is_prompt(nodes[id]) for id in nodes.keys() - live):
        return rows
    prompts = {id for id, row in nodes.items() if is_prompt(row)}
    replies_to: dict[str, str] = {}  # the agent's last row above each one, or else the session
    for id, row in nodes.items():
        parent = parents[id]
        if parent in replies_to and nodes[parent].get("type") != "assistant":
            replies_to[id] = replies_to[parent]
        else:
            replies_to[id] = parent or string(row.get("sessionId"))
    taken = {replies_to[id] for id in prompts & live}
    dead = {id for id in prompts - live if replies_to[id] in taken}
    kept, in_dead_turn = [], False
    for row in rows:
        id = string(row.get("uuid"))
        if id in nodes:
            if parents[id] in dead:
                dead.add(id)
            in_dead_turn = id in dead
        if not (id and in_dead_turn):  # a subagent's rows go with the turn in which they stand
            kept.append(row)
    return kept


def live_codex_rows(rows: list[Row]) -> list[Row]:
    """A rollback says how many turns it takes back."""
    kinds = [obj(row.get("payload")).get("type") if "subagent_log" not in row else None for row in rows]
    if "thread_rolled_back" not in kinds:
        return rows
    openings = ("task_started", "turn_started")
    has_openings = any(kind in openings for kind in kinds)
    kept: list[Row] = []
    starts: list[int] = []
    for row, kind in zip(rows, kinds, strict=True):
        payload = obj(row.get("payload"))
        if kind == "thread_rolled_back":
            for _ in range(min(integer(payload.get("num_turns")) or 0, len(starts))):
                del kept[starts.pop() :]
            continue
        if kind in openings or (not has_openings and kind == "message" and payload.get("role") == "user"):
            starts.append(len(kept))
        kept.append(row)
    return kept


def live_copilot_rows(rows: list[Row]) -> list[Row]:
    """A rewind names the first event that it takes back."""
    kept: list[Row] = []
    for row in rows:
        if row.get("type") == "session.snapshot_rewind":
            kept = _before(kept, [event.get("id") for event in kept], obj(row.get("data")).get("upToEventId"))
        else:
            kept.append(row)
    return kept


def live_gemini_messages(rows: list[Row]) -> dict[tuple[str, str], Row]:
    """By subagent and id. Older versions keep one document; newer ones write a message again whenever it grows."""
    latest: dict[tuple[str, str], Row] = {}
    for row in rows:
        subagent = string(row.get("subagent_log"))
        first_dead = (subagent, string(row.get("$rewindTo")))
        while first_dead in latest:
            latest.popitem()
        for message in objs(row.get("messages") or obj(row.get("$set")).get("messages")) or [row]:
            if "type" in message:
                latest[subagent, string(message.get("id")) or str(len(latest))] = message
    return latest


def live_opencode_messages(export: Row) -> list[Row]:
    """An undone message stays until the next prompt, and the session names it."""
    messages = objs(export.get("messages")) or [export]
    ids = [obj(message.get("info")).get("id") for message in messages]
    return _before(messages, ids, obj(obj(export.get("info")).get("revert")).get("messageID"))


def _before(rows: list[Row], ids: list[object], first_dead: object) -> list[Row]:
    return rows[: ids.index(first_dead)] if first_dead and first_dead in ids else rows
