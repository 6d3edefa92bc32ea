"""One small run in every format: it loads `pay`, writes a.py, runs a command that exits 3, and answers."""

import json

ANSWER = "Done.\u2028Bye"
CODE = "print('é')\n"
SKILL = "/w/.agents/skills/pay/SKILL.md"
TEXT = "---\nname: pay\ndescription: Pay.\n---\nSimulate first.\n"
RUN = "python 'a.py'"
PATCH = f"*** Begin Patch\n*** Add File: /w/a.py\n+{CODE}*** End Patch"
TIME = "2026-01-01T00:00:00Z"


def anthropic_messages():
    calls = [
        ("Skill", {"skill": "pay"}, "Launching skill: pay"),
        ("Write", {"file_path": "/w/a.py", "content": CODE}, "ok"),
        ("Bash", {"command": RUN}, "Exit code 3"),
    ]
    for n, (name, given, output) in enumerate(calls):
        yield {"role": "assistant", "content": [{"type": "tool_use", "id": f"t{n}", "name": name, "input": given}]}
        result = {"type": "tool_result", "tool_use_id": f"t{n}", "content": output, "is_error": name == "Bash"}
        yield {"role": "user", "content": [result]}
    yield {"role": "assistant", "content": ANSWER, "stop_reason": "end_turn", "usage": {"input_tokens": 5}}


def claude_rows(**more):
    return [{"type": m["role"], "message": m, "uuid": str(n), **more} for n, m in enumerate(anthropic_messages())]


def codex_stream():
    items = [
        {"type": "command_execution", "command": f"bash -lc 'cat {SKILL}'", "aggregated_output": TEXT, "exit_code": 0},
        {"type": "file_change", "changes": [{"path": "/w/a.py", "kind": "add"}], "status": "completed"},
        {"type": "command_execution", "command": f'/bin/bash -lc "{RUN}"', "exit_code": 3, "status": "failed"},
        {"type": "agent_message", "text": ANSWER},
    ]
    return [
        {"type": "thread.started", "thread_id": "s"},
        {"type": "turn.started"},
        *({"type": "item.completed", "item": {"id": f"item_{n}", **item}} for n, item in enumerate(items)),
        {"type": "turn.completed", "usage": {"input_tokens": 10, "cached_input_tokens": 4, "output_tokens": 2}},
    ]


def codex_old_stream():
    messages = [
        {"type": "exec_command_begin", "call_id": "1", "command": ["cat", SKILL], "cwd": "/w"},
        {"type": "exec_command_end", "call_id": "1", "stdout": TEXT, "stderr": "", "exit_code": 0},
        {"type": "patch_apply_begin", "call_id": "2", "changes": {"/w/a.py": {"add": {"content": CODE}}}},
        {"type": "patch_apply_end", "call_id": "2", "success": True},
        {"type": "exec_command_begin", "call_id": "3", "command": ["bash", "-lc", RUN]},
        {"type": "exec_command_end", "call_id": "3", "exit_code": 3},
        {"type": "agent_message", "message": ANSWER},
        {"type": "task_complete"},
    ]
    return [{"id": "0", "msg": message} for message in messages]


def responses_items():
    return [
        {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Pay."}]},
        {
            "type": "function_call",
            "call_id": "1",
            "name": "exec_command",
            "arguments": json.dumps({"cmd": f"cat {SKILL}"}),
        },
        {"type": "function_call_output", "call_id": "1", "output": f"Process exited with code 0\nOutput:\n{TEXT}"},
        {"type": "custom_tool_call", "call_id": "2", "name": "apply_patch", "input": PATCH},
        {"type": "custom_tool_call_output", "call_id": "2", "output": "Success. Updated the following files"},
        {
            "type": "function_call",
            "call_id": "3",
            "name": "shell",
            "arguments": json.dumps({"command": ["bash", "-lc", RUN]}),
        },
        {"type": "function_call_output", "call_id": "3", "output": '{"output": "", "metadata": {"exit_code": 3}}'},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": ANSWER}]},
    ]


def codex_log(items):
    return [
        {"type": "session_meta", "payload": {"id": "s", "cwd": "/w"}},
        {"type": "event_msg", "payload": {"type": "task_started"}},
        *({"type": "response_item", "payload": item} for item in items),
        {"type": "event_msg", "payload": {"type": "task_complete"}},
    ]


GEMINI_CALLS = [
    ("activate_skill", {"name": "pay"}, "activated"),
    ("write_file", {"file_path": "/w/a.py", "content": CODE}, "ok"),
    ("run_shell_command", {"command": RUN}, "Output: boom\nExit Code: 3"),
]


def gemini_stream():
    yield {"type": "init", "model": "m", "session_id": "s", "timestamp": TIME}
    for name, given, _ in GEMINI_CALLS:
        yield {"type": "tool_use", "tool_name": name, "tool_id": name, "parameters": given}
        yield {"type": "tool_result", "tool_id": name, "status": "success"}
    for piece in (ANSWER[:3], ANSWER[3:]):
        yield {"type": "message", "role": "assistant", "content": piece, "delta": True, "timestamp": TIME}
    yield {"type": "result", "status": "success", "stats": {"input_tokens": 10}}


def gemini_log():
    yield {"sessionId": "s", "projectHash": "h"}
    for name, given, output in GEMINI_CALLS:
        used = {"id": name, "name": name, "args": given}
        yield {"id": name, "type": "gemini", "toolCalls": [used | {"status": "scheduled"}]}
        result = [{"functionResponse": {"response": {"output": output}}}]
        yield {"id": name, "type": "gemini", "toolCalls": [used | {"status": "success", "result": result}]}
    yield {"id": "last", "type": "gemini", "content": ANSWER}


def opencode_parts():
    calls = [
        ("skill", {"name": "pay"}),
        ("write", {"filePath": "/w/a.py", "content": CODE}),
        ("bash", {"command": RUN}),
    ]
    yield {"type": "step-start"}
    for name, given in calls:
        state = {"status": "completed", "input": given, "metadata": {"exit": 3} if name == "bash" else {}}
        yield {"type": "tool", "tool": name, "callID": name, "state": state}
    yield {"type": "text", "text": ANSWER}
    yield {"type": "step-finish", "reason": "stop", "tokens": {"input": 6, "cache": {"read": 4}}, "cost": 0.5}


def copilot_events():
    calls = [
        ("skill", {"skill": "pay"}),
        ("create", {"path": "/w/a.py", "file_text": CODE}),
        ("bash", {"command": RUN}),
    ]
    for name, given in calls:
        yield {"type": "tool.execution_start", "data": {"toolCallId": name, "toolName": name, "arguments": given}}
        result = {"content": "<exited with exit code 3>" if name == "bash" else "ok"}
        yield {"type": "tool.execution_complete", "data": {"toolCallId": name, "success": True, "result": result}}
    yield {"type": "assistant.message", "data": {"content": ANSWER}}
    yield {"type": "result", "exitCode": 0}


def cursor_stream():
    calls = [
        ("readToolCall", {"path": SKILL}, {"success": {"content": TEXT}}),
        ("writeToolCall", {"path": "/w/a.py", "fileText": CODE}, {"success": {}}),
        ("shellToolCall", {"command": RUN}, {"failure": {"exitCode": 3, "stderr": "boom"}}),
    ]
    yield {"type": "system", "subtype": "init", "cwd": "/w"}
    for key, given, result in calls:
        yield {"type": "tool_call", "subtype": "started", "call_id": key, "tool_call": {key: {"args": given}}}
        yield {"type": "tool_call", "subtype": "completed", "call_id": key, "tool_call": {key: {"result": result}}}
    for n, piece in enumerate((ANSWER[:3], ANSWER[3:])):
        yield {"type": "assistant", "message": {"content": [{"type": "text", "text": piece}]}, "timestamp_ms": n}
    yield {"type": "assistant", "message": {"content": [{"type": "text", "text": ANSWER}]}}
    yield {"type": "result", "subtype": "success", "is_error": False, "result": ANSWER}


def openai_messages():
    yield {"role": "system", "content": "Be brief."}
    for name, given, output in GEMINI_CALLS:
        yield {
            "role": "assistant",
            "tool_calls": [{"id": name, "function": {"name": name, "arguments": json.dumps(given)}}],
        }
        yield {"role": "tool", "tool_call_id": name, "content": output}
    yield {"role": "assistant", "content": ANSWER}


def atif():
    steps = [
        {
            "source": "agent",
            "tool_calls": [{"tool_call_id": name, "function_name": name, "arguments": given}],
            "observation": {"results": [{"content": output}]},
        }
        for name, given, output in GEMINI_CALLS
    ]
    return {
        "schema_version": "ATIF-v1.6",
        "agent": {"name": "a"},
        "steps": [*steps, {"source": "agent", "message": ANSWER}],
    }


# By name: the format that it reads as, and its top-level values.
SAMPLES = {
    "claude": (
        "claude-stream",
        [
            {"type": "system", "subtype": "init", "cwd": "/w"},
            *claude_rows(),
            {"type": "result", "subtype": "success", "is_error": False, "result": ANSWER},
        ],
    ),
    "claude log": ("claude-session", claude_rows(sessionId="s")),
    "codex": ("codex-exec", codex_stream()),
    "old codex": ("codex-exec", codex_old_stream()),
    "codex log": ("codex-session", codex_log(responses_items())),
    "gemini": ("gemini-stream", list(gemini_stream())),
    "gemini log": ("gemini-session", list(gemini_log())),
    "opencode": ("opencode-stream", [{"type": "part", "sessionID": "s", "part": part} for part in opencode_parts()]),
    "opencode export": ("opencode-export", [{"info": {}, "messages": [{"info": {}, "parts": list(opencode_parts())}]}]),
    "copilot": ("copilot-stream", list(copilot_events())),
    "cursor": ("cursor-stream", list(cursor_stream())),
    "anthropic chat": ("chat", [list(anthropic_messages())]),
    "openai chat": ("chat", [{"messages": list(openai_messages())}]),
    "openai responses": ("chat", [responses_items()]),
    "atif": ("atif", [atif()]),
}
STREAMS = ("claude", "codex", "gemini", "opencode", "copilot", "cursor")


def lines(values, **options):
    return "".join(json.dumps(value, ensure_ascii=False, **options) + "\n" for value in values)


def save(path, values):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(lines(values), encoding="utf-8")
    return path
