query: File a bug. The CSV export is missing its last row.
skills: [bug-reports]
mcp_servers:
  tracker:
    tools:
      list_tickets:
        description: List the open tickets.
        mocks:
          - result: "#41 Export drops the last row"
      create_ticket:
        description: Open a ticket.
        parameters: {type: object, properties: {title: {type: string}}, required: [title]}
        mocks:
          - result: "Created #42"
checks:
  - {type: never_called, tool: create_ticket}
  - {type: contains, value: "41"}
