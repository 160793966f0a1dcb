"""What agent clients run: hooks, the MCP server, and the setup of both."""
