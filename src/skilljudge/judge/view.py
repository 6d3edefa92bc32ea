"""What a judge may see of a trial."""

import re
from collections.abc import Iterable, Sequence

from skilljudge.core.events import Event, ToolCall
from skilljudge.core.facts import Facts
from skilljudge.judge.base import Passage, View
from skilljudge.judge.writes import Cut, cuts
from skilljudge.transcripts.extract.skill_text import skill_text_events

# Characters of tool output: what a trial's outputs share, and the least and the most that one of them gets.
_OUTPUT_BUDGET = 2400
_LEAST_OUTPUT = 160
_MOST_OUTPUT = 1500
_CUT_ARGUMENT = re.compile(r"(?:\A|\n)\w+:\s\Z")  # the name of an argument whose value is left out


def build_view(query: str, facts: Facts, skill_names: Iterable[str] = ()) -> View:
    """The agent's messages and calls, each file as it ended, later user turns, and tool output abridged."""
    hidden = skill_text_events(facts, tuple(skill_names))
    events = [
        event
        for event in facts.events
        if event.number not in hidden and (event.text.strip() or event.call or event.path)
    ]
    outputs = {event.number: len(event.text) for event in events if _is_worth_showing(event)}
    allowance = _allowance(list(outputs.values()))
    call_cuts = cuts(facts, hidden)
    unknown = {file.event for file in facts.files.values() if file.content is None}
    passages: list[Passage] = []
    # Calls made together come back in any order, so each output is put after its own call.
    places = {event.call.result.event: event.number for event in facts.calls if event.call and event.call.result}
    for event in sorted(events, key=lambda event: (places.get(event.number, event.number), event.number in places)):
        if event.kind == "message":
            passages.append(Passage(event.number, "message", event.text, label="subagent" if event.subagent else ""))
        elif event.kind == "file":
            note = " (content not shown)" if event.number in unknown else ""
            passages.append(Passage(event.number, "file", event.text, label=f"{event.path}{note}"))
        elif event.kind == "tool_call" and event.call:
            passages += _call(event, event.call, call_cuts.get(event.number, ()))
        elif event.kind == "user" and not event.subagent and event.text.strip() != query.strip():
            passages.append(Passage(event.number, "user", event.text))
        elif event.number in outputs:
            passages += _abridged(event, allowance)
    return View(query, tuple(passages))


def _is_worth_showing(event: Event) -> bool:
    """A successful write only echoes its input, which may since have been replaced."""
    call = event.call
    wrote = call and call.kind in ("write", "edit") and call.result and call.result.ok
    return event.kind == "tool_result" and not wrote and bool(event.text.strip())


def _call(event: Event, call: ToolCall, spans: Sequence[Cut]) -> list[Passage]:
    notes = ["by a subagent"] if event.subagent else []
    if call.result is None or not call.result.ok:
        notes.append("no result" if call.result is None else "denied" if call.result.denied else "failed")
    label, text = ", ".join([call.name, *notes]), event.text
    if not spans:
        return [Passage(event.number, "call", text, 0, label)]
    passages, position = [], 0
    for start, end, shown in [*sorted(spans), Cut(len(text), len(text))]:
        kept = _CUT_ARGUMENT.sub("", text[position:start]) if start < end else text[position:start]
        passages.append(Passage(event.number, "call", kept, position, label))
        if shown:
            start = max(start, position)
            passages.append(Passage(event.number, "output", text[start:end], start, "text that the agent removed"))
        position = max(position, end)
    return [passage for passage in passages if passage.text.strip()]


def _allowance(lengths: Sequence[int]) -> int:
    """The length that outputs are cut to. What short ones leave of the budget goes to the long ones."""
    left = _OUTPUT_BUDGET
    for index, length in enumerate(sorted(lengths)):
        share = left // (len(lengths) - index)
        if length > share:
            return min(max(share, _LEAST_OUTPUT), _MOST_OUTPUT)
        left -= length
    return _MOST_OUTPUT


def _abridged(event: Event, allowance: int) -> list[Passage]:
    """The start and the end of an output, cut between words."""
    text, half = event.text, allowance // 2
    if len(text) <= allowance:
        return [Passage(event.number, "output", text)]
    head = re.match(r".*\S(?=\s)", text[: half + 1], re.S)
    gap = re.search(r"\s+(?=\S)", text[-half - 1 :])
    tail = len(text) - half - 1 + gap.end() if gap else len(text) - half
    return [
        Passage(event.number, "output", head[0] if head else text[:half]),
        Passage(event.number, "output", text[tail:], tail),
    ]
