"""Live traffic for the second local server."""

from datetime import UTC, datetime
from uuid import uuid4


def trace(server, count, age, **more):
    """Put `count` finished calls of this age into the project "live"."""
    when = (datetime.now(UTC) - age).isoformat()
    for n in range(count):
        run = {
            "id": str(uuid4()),
            "name": "app",
            "run_type": "chain",
            "session_name": "live",
            "start_time": when,
            "end_time": when,
        }
        server.store.inbox.put_run(
            run | {"inputs": {"q": "q"}, "outputs": {"output": str(n)}} | more
        )
