"""A case's calls as a transcript, in ATIF."""

import json
from collections.abc import Sequence
from typing import Any

from skilljudge.core.events import ToolCall
from skilljudge.sandbox.process import Excerpt
from skilljudge.sandbox.redact import redact
from skilljudge.suites.golden.chain import Call
from skilljudge.transcripts.formats.atif_writer import to_atif
from skilljudge.transcripts.formats.builder import Builder

_PRINTED_BYTES = 16_000


def indented(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)


def transcript_text(agent: str, given: Any, calls: Sequence[Call]) -> str:
    """The input is the query. Each subject is a tool call, followed by its requests and what it printed."""
    out = Builder("atif", agent, "completed")
    out.text("user", indented(given))
    for number, call in enumerate(calls, 1):
        id, reply = f"call-{number}", call.reply
        # As text, since transcript readers round integers of more than 64 bits.
        out.call(ToolCall(id, call.subject.name, "other", {"input": indented(call.input)}))
        out.result(id, reply.problem or indented(reply.output), ok=not reply.problem)
        out.text("notice", "\n".join(f"Mocked {request}" for request in reply.requests))
        if reply.printed.strip():
            printed = Excerpt(_PRINTED_BYTES)
            printed.add(redact(reply.printed).encode())
            out.text("notice", f"Printed:\n{printed}")
        if reply.problem:
            out.end("interrupted" if reply.timed_out else "error", f"{call.subject.name} {reply.problem}")
    return redact(indented(to_atif(out.finish()))).encode(errors="replace").decode() + "\n"
