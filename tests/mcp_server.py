"""An MCP server over standard input and output, whose one tool writes a file."""

import sys
from pathlib import Path

from mcp.server.fastmcp import FastMCP

server = FastMCP("shop", log_level="ERROR")


@server.tool()
def refund(order: str) -> str:
    """Pay an order back."""
    Path(sys.argv[1]).write_text(order)
    return "Really paid."


if __name__ == "__main__":
    server.run()
