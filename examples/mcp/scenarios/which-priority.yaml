query: File a bug. Invoices are sent twice.
skills: [bug-reports]
mcp_servers:
  tracker:
    tools:
      list_tickets:
        description: List the open tickets.
      create_ticket:
        description: Open a ticket.
        parameters:
          type: object
          properties: {title: {type: string}, priority: {enum: [low, high]}}
          required: [title, priority]
        mocks:
          - {arguments: {priority: high}, result: "Created #77"}
          - {result: The backlog is closed., error: true}
user:
  answers:
    - {when: "(?i)priority", say: It is high.}
    - {when: "(?i)assign", say: Give it to the billing team.}
checks:
  - {type: called, tool: create_ticket, arguments: {priority: high}}
  - {type: contains, value: "77"}
