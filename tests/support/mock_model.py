#!/usr/bin/env python3
"""Scripted stand-in for the model APIs that agent CLIs call. Standard library only.

    mock_model.py SCRIPT.json [--port 0] [--log requests.jsonl]

Listens on 127.0.0.1, prints its port, and speaks Anthropic Messages, OpenAI Responses,
OpenAI chat completions and Gemini generateContent. A script is a list of threads:

    [{"match": "SUBTASK", "steps": [...]}, {"steps": [...]}]

A request gets the next step of the first thread whose "match" occurs in its user text
(no "match": any request). Requests that offer no tools (titles, routing) get a canned
reply, unless the thread says "toolless": true. The keys of a step, all optional:

    thinking, text   strings
    tools            [{"name", "input", "namespace"?}]; a string input is a free-form call
    status           answer with this HTTP error instead
    stop             the stop reason, in the protocol's own word (not in Responses)
    repeat           never move past this step
    delay            seconds to wait first

"{{re:PATTERN}}" in a tool input becomes group 1 of the pattern's last match in the request.
The log holds whole requests, vendors' system prompts included: do not commit it.
"""

import argparse
import json
import re
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

ERRORS = {  # status: (Anthropic and OpenAI type, Google status)
    400: ("invalid_request_error", "INVALID_ARGUMENT"),
    401: ("authentication_error", "UNAUTHENTICATED"),
    404: ("not_found_error", "NOT_FOUND"),
    429: ("rate_limit_error", "RESOURCE_EXHAUSTED"),
    500: ("api_error", "INTERNAL"),
    503: ("api_error", "UNAVAILABLE"),
    529: ("overloaded_error", "UNAVAILABLE"),
}


def usage_for(n):
    """Usage of the n-th reply. "input" counts uncached tokens only."""
    return {"input": 100 + n, "cache_read": 1000, "output": 20 + n}


def halves(text):
    return [part for part in (text[: len(text) // 2], text[len(text) // 2 :]) if part]


def user_text(body):
    """The text of user messages, without tool calls and tool results."""
    items = body.get("messages") or body.get("contents") or body.get("input") or []
    out = []
    for item in items:
        if isinstance(item, dict) and (item.get("role") == "user" or item.get("type") == "agent_message"):
            parts = item.get("content") or item.get("parts") or []
            out += (
                [parts]
                if isinstance(parts, str)
                else [p.get("text") or p.get("encrypted_content") or "" for p in parts]
            )
    return "\n".join(out)


def offers_tools(body):
    items = body.get("input") or []
    return bool(body.get("tools")) or any(isinstance(i, dict) and i.get("tools") for i in items)


def anthropic(step, n, body):
    u = usage_for(n)
    blocks = []
    if "thinking" in step:
        blocks.append({"type": "thinking", "thinking": step["thinking"], "signature": "bW9jaw=="})
    if "text" in step:
        blocks.append({"type": "text", "text": step["text"]})
    for i, tool in enumerate(step.get("tools", [])):
        blocks.append({"type": "tool_use", "id": f"toolu_{n:02}_{i}", "name": tool["name"], "input": tool["input"]})
    stop = step.get("stop", "tool_use" if step.get("tools") else "end_turn")
    usage = {
        "input_tokens": u["input"],
        "cache_creation_input_tokens": 0,
        "cache_read_input_tokens": u["cache_read"],
        "output_tokens": u["output"],
    }
    whole = {
        "id": f"msg_{n:02}",
        "type": "message",
        "role": "assistant",
        "model": body.get("model"),
        "content": blocks,
        "stop_reason": stop,
        "stop_sequence": None,
        "usage": usage,
    }
    if not body.get("stream"):
        return whole
    # message_start has a placeholder output count; message_delta has the final one.
    events = [
        {
            "type": "message_start",
            "message": {**whole, "content": [], "stop_reason": None, "usage": {**usage, "output_tokens": 1}},
        }
    ]
    for i, block in enumerate(blocks):
        if block["type"] == "text":
            start = {**block, "text": ""}
            deltas = [{"type": "text_delta", "text": p} for p in halves(block["text"])]
        elif block["type"] == "thinking":
            start = {**block, "thinking": "", "signature": ""}
            deltas = [
                {"type": "thinking_delta", "thinking": block["thinking"]},
                {"type": "signature_delta", "signature": block["signature"]},
            ]
        else:
            start = {**block, "input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": p} for p in halves(json.dumps(block["input"]))]
        events.append({"type": "content_block_start", "index": i, "content_block": start})
        events += [{"type": "content_block_delta", "index": i, "delta": d} for d in deltas]
        events.append({"type": "content_block_stop", "index": i})
    return [
        *events,
        {
            "type": "message_delta",
            "delta": {"stop_reason": stop, "stop_sequence": None},
            "usage": {"output_tokens": u["output"]},
        },
        {"type": "message_stop"},
    ]


def responses(step, n, body):
    u = usage_for(n)
    items = []
    if "thinking" in step:
        items.append(
            {"type": "reasoning", "id": f"rs_{n:02}", "summary": [{"type": "summary_text", "text": step["thinking"]}]}
        )
    if "text" in step:
        items.append(
            {
                "type": "message",
                "id": f"msg_{n:02}",
                "role": "assistant",
                "status": "completed",
                "content": [{"type": "output_text", "text": step["text"], "annotations": []}],
            }
        )
    for i, tool in enumerate(step.get("tools", [])):
        call = {"id": f"fc_{n:02}_{i}", "call_id": f"call_{n:02}_{i}", "name": tool["name"], "status": "completed"}
        if "namespace" in tool:
            call["namespace"] = tool["namespace"]
        if isinstance(tool["input"], str):
            items.append({"type": "custom_tool_call", "input": tool["input"], **call})
        else:
            items.append({"type": "function_call", "arguments": json.dumps(tool["input"]), **call})
    total_in = u["input"] + u["cache_read"]
    usage = {
        "input_tokens": total_in,
        "input_tokens_details": {"cached_tokens": u["cache_read"]},
        "output_tokens": u["output"],
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": total_in + u["output"],
    }
    head = {"id": f"resp_{n:02}", "object": "response", "model": body.get("model")}
    events = [{"type": "response.created", "response": {**head, "status": "in_progress"}}]
    for i, item in enumerate(items):
        events.append({"type": "response.output_item.added", "output_index": i, "item": item})
        events.append({"type": "response.output_item.done", "output_index": i, "item": item})
    return [
        *events,
        {"type": "response.completed", "response": {**head, "status": "completed", "output": items, "usage": usage}},
    ]


def chat(step, n, body):
    u = usage_for(n)
    total_in = u["input"] + u["cache_read"]
    usage = {
        "prompt_tokens": total_in,
        "prompt_tokens_details": {"cached_tokens": u["cache_read"]},
        "completion_tokens": u["output"],
        "total_tokens": total_in + u["output"],
    }
    calls = [
        {
            "index": i,
            "id": f"call_{n:02}_{i}",
            "type": "function",
            "function": {"name": t["name"], "arguments": json.dumps(t["input"])},
        }
        for i, t in enumerate(step.get("tools", []))
    ]
    stop = step.get("stop", "tool_calls" if calls else "stop")
    head = {"id": f"chatcmpl-{n:02}", "created": int(time.time()), "model": body.get("model")}
    if not body.get("stream"):
        message = {"role": "assistant", "content": step.get("text"), **({"tool_calls": calls} if calls else {})}
        return {
            **head,
            "object": "chat.completion",
            "usage": usage,
            "choices": [{"index": 0, "message": message, "finish_reason": stop}],
        }
    head["object"] = "chat.completion.chunk"
    deltas = [{"role": "assistant"}]
    deltas += [{"reasoning_content": step["thinking"]}] if "thinking" in step else []
    deltas += [{"content": p} for p in halves(step.get("text", ""))] + [{"tool_calls": [c]} for c in calls]
    events = [{**head, "choices": [{"index": 0, "delta": d, "finish_reason": None}]} for d in deltas]
    return [*events, {**head, "usage": usage, "choices": [{"index": 0, "delta": {}, "finish_reason": stop}]}, "[DONE]"]


def gemini(step, n, stream):
    u = usage_for(n)
    total_in = u["input"] + u["cache_read"]
    parts = [{"text": step["thinking"], "thought": True}] if "thinking" in step else []
    parts += [{"text": p} for p in halves(step.get("text", ""))]
    parts += [{"functionCall": {"name": t["name"], "args": t["input"]}} for t in step.get("tools", [])]
    groups = [[p] for p in parts] if stream and parts else [parts]
    chunks = [
        {"responseId": f"resp_{n:02}", "candidates": [{"index": 0, "content": {"role": "model", "parts": g}}]}
        for g in groups
    ]
    chunks[-1]["candidates"][0]["finishReason"] = step.get("stop", "STOP")
    chunks[-1]["usageMetadata"] = {
        "promptTokenCount": total_in,
        "cachedContentTokenCount": u["cache_read"],
        "candidatesTokenCount": u["output"],
        "totalTokenCount": total_in + u["output"],
    }
    return chunks if stream else chunks[0]


class Script:
    def __init__(self, threads, log_path=None):
        self.threads, self.log_path = threads, log_path
        self.replies = 0
        self.lock = threading.Lock()

    def next_step(self, body):
        """Return (thread name, step, reply number) for a request."""
        text = user_text(body)
        with self.lock:
            name, step = "side", {"text": "Mock title"}
            for thread in self.threads:
                if thread.get("match", "") in text and (offers_tools(body) or thread.get("toolless")):
                    name, steps = thread.get("match", "main"), thread["steps"]
                    step = steps[0] if steps else {"text": "Script exhausted."}
                    if steps and not step.get("repeat"):
                        steps.pop(0)
                    break
            self.replies += "status" not in step
            return name, step, self.replies

    def log(self, **record):
        if self.log_path:
            with self.lock, Path(self.log_path).open("a", encoding="utf-8") as f:
                f.write(json.dumps({"time": time.time(), **record}) + "\n")


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *args):
        pass

    def handle(self):
        with suppress(ConnectionError):  # the CLI hung up or was stopped
            super().handle()

    def reply(self, payload, status=200):
        """Send a dict as JSON, a list as server-sent events."""
        if isinstance(payload, list):
            kind, text = "text/event-stream", ""
            for event in payload:
                if isinstance(event, dict) and "type" in event:
                    text += f"event: {event['type']}\n"
                text += f"data: {event if isinstance(event, str) else json.dumps(event)}\n\n"
        else:
            kind, text = "application/json", json.dumps(payload)
        data = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(data)))
        if status == 429:
            self.send_header("Retry-After", "1")
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    def fail(self, status, message=None):
        kind, google = ERRORS.get(status, ERRORS[500])
        error = {"message": message or f"mock error {status}"}
        if "/v1beta/" in self.path:
            self.reply({"error": {**error, "code": status, "status": google}}, status)
        else:
            self.reply({"type": "error", "error": {**error, "type": kind}}, status)

    def do_GET(self):
        self.server.script.log(method=self.command, path=self.path)
        self.fail(404)

    do_HEAD = do_GET

    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode("utf-8", "replace")
        path = self.path.split("?")[0]
        if path.endswith(("count_tokens", ":countTokens")):
            return self.reply({"input_tokens": 100, "totalTokens": 100})
        if not path.lower().endswith(("/messages", "/responses", "/chat/completions", "generatecontent")):
            return self.do_GET()
        body = json.loads(raw)
        thread, step, n = self.server.script.next_step(body)
        step = json.loads(re.sub(r"\{\{re:(.*?)\}\}", lambda m: (re.findall(m[1], raw) or [""])[-1], json.dumps(step)))
        auth = {k: self.headers[k] for k in ("authorization", "x-api-key", "x-goog-api-key") if k in self.headers}
        self.server.script.log(
            method="POST",
            path=self.path,
            auth=auth,
            thread=thread,
            step=step,
            usage=None if "status" in step else usage_for(n),
            body=body,
        )
        time.sleep(step.get("delay", 0))
        if "status" in step:
            self.fail(step["status"], step.get("message"))
        elif path.endswith("/messages"):
            self.reply(anthropic(step, n, body))
        elif path.endswith("/responses"):
            events = responses(step, n, body)
            self.reply(events if body.get("stream") else events[-1]["response"])
        elif path.endswith("/chat/completions"):
            self.reply(chat(step, n, body))
        else:
            self.reply(gemini(step, n, "streamGenerateContent" in path))
        return None


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("script")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--log")
    args = parser.parse_args()
    server = ThreadingHTTPServer(("127.0.0.1", args.port), Handler)
    with Path(args.script).open(encoding="utf-8") as f:
        server.script = Script(json.load(f), args.log)
    print(server.server_port, flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main()
