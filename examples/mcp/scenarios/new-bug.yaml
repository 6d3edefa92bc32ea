query: File a bug. The login page hangs in Safari.
skills: [bug-reports]
mcp_servers:
  tracker:
    command: python3
    args: [servers/tracker.py]
    recording: tracker.recording.json
    ignore_arguments: [title]
checks:
  - {type: order, calls: [{tool: list_tickets}, {tool: create_ticket}]}
  - {type: contains, value: "42"}
