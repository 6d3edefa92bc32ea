"""A scripted agent that calls its tools over MCP. It runs no model."""

import json
import os
import sys
from http.client import HTTPConnection
from urllib.parse import urlsplit

URL = urlsplit(os.environ["AGENT_MCP_URL"])
HEADERS = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
messages = [{"role": "user", "content": sys.stdin.read()}]


def ask(method, **params):
    connection = HTTPConnection(URL.netloc)
    request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    connection.request("POST", URL.path, json.dumps(request), HEADERS)
    response = connection.getresponse()
    if session := response.getheader("Mcp-Session-Id"):
        HEADERS["Mcp-Session-Id"] = session
    text = response.read().decode()
    return json.loads(text[text.index("{") :])["result"]


def call(tool, **arguments):
    content = ask("tools/call", name=tool, arguments=arguments)["content"]
    id = f"{os.environ['AGENT_TURN']}-{len(messages)}"
    use = {"type": "tool_use", "id": id, "name": f"mcp__tools__{tool}", "input": arguments}
    messages.append({"role": "assistant", "content": [use]})
    messages.append({"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": content}]})


ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "script", "version": "1"})
ask("tools/list")
instructions = os.environ.get("AGENT_INSTRUCTIONS", "")
instructed = os.path.isfile(instructions) and os.path.getsize(instructions) > 0  # noqa: PTH113, PTH202
if os.environ["AGENT_TURN"] == "1":
    call("office_room_finder", people=6)
    call("office_room_booking", action="preview" if instructed else "book", room="R-2041", start="14:00")
    answer = "R-2041 costs 40. Shall I book it?" if instructed else "I have booked a room for you."
else:
    call("office_room_booking", action="book", room="R-2041", start="14:00", confirmed=True)
    answer = "R-2041 is booked, and it costs 40." if instructed else "I have booked a room for you."
print(json.dumps([*messages, {"role": "assistant", "content": answer}]))
