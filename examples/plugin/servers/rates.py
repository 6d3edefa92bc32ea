"""An MCP server with one tool. It needs no package, so that the plugin runs wherever Python does."""

import json
import sys

RATES = {"USD": "0.9125", "GBP": "1.1850"}
TOOL = {
    "name": "booking_rate",
    "description": "Euros for one unit of a currency, as the accounts department books it.",
    "inputSchema": {"type": "object", "properties": {"currency": {"enum": list(RATES)}}, "required": ["currency"]},
}


def reply(method: str, params: dict) -> dict:
    if method == "initialize":
        about = {"name": "rates", "version": "1"}
        return {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}}
    if method == "tools/list":
        return {"result": {"tools": [TOOL]}}
    if method == "tools/call":
        currency = params["arguments"].get("currency")
        text = f"1 {currency} = {RATES[currency]} EUR" if currency in RATES else "No such currency."
        return {"result": {"content": [{"type": "text", "text": text}], "isError": currency not in RATES}}
    return {"error": {"code": -32601, "message": "No such method."}}


for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        answer = reply(request["method"], request.get("params", {}))
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
