import asyncio
import inspect

import requests


def fetch(call):
    """The answer to one of the SDK's newer calls, with all its pages.

    The client keeps its connections, so every call runs on one loop.
    """

    async def read():
        if hasattr(call, "__aiter__") and not inspect.iscoroutine(call):
            return [item async for item in call]
        return await call

    return _RUNNER.run(read())


_RUNNER = asyncio.Runner()


def browse(url):
    """As a browser would: over the socket, and with no key."""
    with requests.Session() as session:
        session.trust_env = False
        return session.get(url)
