"""The viewer: its routes, and what every answer has in common."""

import logging
import threading
from collections.abc import Callable
from urllib.parse import parse_qsl

from aiohttp import web
from aiohttp.typedefs import Handler

from langchain_customeval._support.threads import in_thread
from langchain_customeval.failures import InputError
from langchain_customeval.reports import pages
from langchain_customeval.store.database import NotFoundError
from langchain_customeval.store.store import Store
from langchain_customeval.viewer import (
    comparing,
    experiments,
    index,
    labelling,
    pairwise,
    runs,
    traffic,
)
from langchain_customeval.viewer.visit import Site, Visit

Page = Callable[[Visit], web.Response]
_logger = logging.getLogger(__name__)
_STATIC = {"style.css": "text/css", "viewer.js": "text/javascript", **labelling.STATIC}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; "
    "img-src data:; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",  # the token is in the address
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def _static(visit: Visit) -> web.Response:
    name = visit.path["name"]
    if name not in _STATIC:
        raise NotFoundError("There is no such file.")
    return web.Response(text=pages.asset(name), content_type=_STATIC[name])


def _no_page(_: Visit) -> web.Response:
    raise NotFoundError("There is no such page.")


_PAGES: dict[str, Page] = {
    "": index.show,
    "/": index.show,
    "/static/{name}": _static,
    "/compare": comparing.show_comparison,
    "/leaderboard": comparing.show_leaderboard,
    "/pairwise/{comparison}": pairwise.show,
    "/e/{project}": experiments.show_rows,
    r"/e/{project}/rows/{number:\d{1,9}}": experiments.show_row,
    r"/e/{project}/rows/{number:\d{1,9}}/steps/{step:\d{1,9}}": experiments.show_step,
    "/e/{project}/dataset": experiments.offer_dataset,
    "/e/{project}/dataset.jsonl": experiments.send_dataset,
    "/e/{project}/traffic": traffic.show,
    **labelling.PAGES,
}
# The links that LangSmith's SDK prints, with or without a tenant before them.
_SDK_PAGES: dict[str, Page] = {
    "/datasets/{dataset}": index.show,
    "/datasets/{dataset}/e/{example}": index.show,
    "/datasets/{dataset}/compare": runs.follow_printed_link,
    "/projects/p/{project}": runs.show_project,
    "/projects/p/{project}/r/{run}": runs.show_run,
}
_FORMS: dict[str, Page] = {
    "/projects/p/{project}/traffic": traffic.load,
    **labelling.FORMS,
}


def application(store: Store, root: str) -> web.Application:
    """The pages over one store, to be mounted at `root`."""
    site = Site(store, root)
    lock = threading.Lock()

    def handler(page: Page) -> Handler:
        def make(visit: Visit) -> web.Response:
            with lock:  # the site's caches are not for two threads
                return _made_or_explained(page, visit)

        async def answer(request: web.Request) -> web.Response:
            form = dict(parse_qsl(await request.text()))
            # On a thread, so that the tracers that share this server do not wait for a page.
            response = await in_thread(make, Visit(site, request, form))
            response.headers.update(_HEADERS)
            return response

        return answer

    app = web.Application()
    app.add_routes(web.get(path, handler(page)) for path, page in _PAGES.items())
    for tenant in ("", "/o/{tenant}"):
        app.add_routes(web.get(tenant + path, handler(page)) for path, page in _SDK_PAGES.items())
    app.add_routes(web.post(path, handler(page)) for path, page in _FORMS.items())
    app.router.add_route("*", "/{rest:.*}", handler(_no_page))
    return app


def _made_or_explained(page: Page, visit: Visit) -> web.Response:
    try:
        return page(visit)
    except InputError as error:
        status = 404 if isinstance(error, NotFoundError) else 400
        message = str(error)
    except Exception:
        _logger.exception("The viewer could not make a page.")
        status = 500
        message = "Something went wrong in the viewer. The terminal that runs it has the details."
    heading = labelling.lost_label(visit.request) or "This page cannot be shown"
    return visit.render("error", status=status, heading=heading, message=message)


def expired_link(request: web.Request) -> web.Response:
    """The answer to a browser without this start's token."""
    message = (
        "The viewer has a new link each time that it starts, and this is not the current one. "
        "Open the whole link that it printed last."
    )
    heading = labelling.lost_label(request) or "This link is out of date"
    html = pages.render("error", root=None, heading=heading, message=message)
    return web.Response(text=html, status=401, content_type="text/html")
