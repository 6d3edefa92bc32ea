"""A small ticket tracker. It stands where your own server would."""

from mcp.server.mcpserver import MCPServer

server = MCPServer("tracker")
tickets = {41: "Export drops the last row"}


@server.tool()
def list_tickets() -> str:
    """List the open tickets."""
    return "\n".join(f"#{number} {title}" for number, title in tickets.items())


@server.tool()
def create_ticket(title: str) -> str:
    """Open a ticket."""
    number = max(tickets) + 1
    tickets[number] = title
    return f"Created #{number}"


server.run()
