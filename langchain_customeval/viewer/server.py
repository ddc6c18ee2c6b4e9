"""Serving a store on 127.0.0.1, from a thread of this process."""

import asyncio
import secrets
import socket
import threading
from contextlib import suppress

from aiohttp import web
from aiohttp.typedefs import Handler

from langchain_customeval._support.secrets import remember_secret
from langchain_customeval.failures import InputError
from langchain_customeval.smith import local as api
from langchain_customeval.smith.local import attachments
from langchain_customeval.store.store import Store
from langchain_customeval.viewer import routes


class LoopbackServer:
    """LangSmith's API for holders of `api_key`, and the viewer for holders of `web_url`.

    It has a loop of its own: tracers block the loop that they are called on until it answers.
    """

    def __init__(self, store: Store, port: int = 0) -> None:
        self.store = store
        self.api_key = secrets.token_hex(24)
        self._token = secrets.token_hex(16)
        remember_secret(self.api_key)
        try:
            listener = socket.create_server(("127.0.0.1", port))
        except (OSError, OverflowError) as error:
            raise InputError(f"Cannot listen on port {port}: {error}.") from None
        self.port = listener.getsockname()[1]
        self.api_url = f"http://127.0.0.1:{self.port}"
        self.web_url = f"{self.api_url}/{self._token}"
        self.site = api.Site(store, self.api_url, self.web_url, self.api_key)
        self._loop = asyncio.new_event_loop()
        self._stop = asyncio.Event()
        self._thread = threading.Thread(
            target=self._run, args=(listener,), name="customeval-server", daemon=True
        )
        self._thread.start()

    def close(self) -> None:
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._stop.set)
            if threading.current_thread() is not self._thread:
                self._thread.join(10)

    def _run(self, listener: socket.socket) -> None:
        self._loop.run_until_complete(self._serve(listener))
        self._loop.close()

    async def _serve(self, listener: socket.socket) -> None:
        app = web.Application(
            middlewares=[self._admit, explain_errors], client_max_size=api.LARGEST_BODY
        )
        app.add_subapp(f"/{self._token}", routes.application(self.store, f"/{self._token}"))
        app.router.add_route("*", "/{path:.*}", self._answer)
        # The SDK puts long lists of ids in a URL.
        runner = web.AppRunner(app, access_log=None, max_line_size=2**20, shutdown_timeout=2)
        await runner.setup()
        await web.SockSite(runner, listener).start()
        await self._stop.wait()
        await runner.cleanup()

    async def _answer(self, request: web.Request) -> web.Response:
        api_request = api.Request(
            request.method,
            request.rel_url.raw_path,
            request.rel_url.raw_query_string,
            request.headers.get("Content-Type", ""),
            await request.read(),
        )
        response = api.answer(self.site, api_request)
        return web.Response(
            body=response.body,
            status=response.status,
            content_type=response.content_type,
            headers={"X-Content-Type-Options": "nosniff"},
        )

    @web.middleware
    async def _admit(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        # Host stops another site's name from being pointed here, and Origin stops its forms.
        if request.host not in (f"127.0.0.1:{self.port}", f"localhost:{self.port}"):
            return refusal(403, "This server answers only to 127.0.0.1 and localhost.")
        if request.headers.get("Origin", f"http://{request.host}") != f"http://{request.host}":
            return refusal(403, "Requests from other sites are refused.")
        has_token = _is_secret(request.rel_url.raw_path.split("/")[1], self._token)
        has_key = _is_secret(request.headers.get("X-API-Key", ""), self.api_key)
        # The link to an attachment has a signature of its own, which its route checks.
        if not (has_token or has_key or request.rel_url.raw_path.startswith(attachments.PREFIX)):
            if "text/html" in request.headers.get("Accept", ""):
                return routes.expired_link(request)
            return refusal(
                401, "Open the whole link that was printed, or use this server's LocalClient."
            )
        return await handler(request)


def on_last_port(store: Store) -> LoopbackServer:
    """A server on the port that this function last took for the store, or else on any free one.

    A link from before a restart then gets a page that says what to do.
    """
    file = store.folder / "viewer-port"
    try:
        return LoopbackServer(store, int(file.read_text()))
    except (OSError, ValueError):  # It is the first start, or the port is taken.
        server = LoopbackServer(store)
    with suppress(OSError):  # A read-only store can still be viewed.
        file.write_text(str(server.port))
    return server


@web.middleware
async def explain_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    """aiohttp stops reading a body that is too large before `answer` can see it."""
    try:
        return await handler(request)
    except web.HTTPRequestEntityTooLarge:
        return refusal(413, api.TOO_LARGE)


def refusal(status: int, detail: str) -> web.Response:
    return web.json_response({"detail": detail}, status=status)


def _is_secret(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())
