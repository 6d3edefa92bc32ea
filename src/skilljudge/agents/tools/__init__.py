"""Bundles as tools that an agent can call: mocked or live, directly or through an MCP server."""
