"""Links to attachments. The SDK fetches them without its key, so each link is signed."""

import hmac

from requests.utils import get_environ_proxies, select_proxy

from langchain_customeval.smith.local.routing import Json, Response, Site, route
from langchain_customeval.store.database import NotFoundError

PREFIX = "/attachments/"


def links(site: Site, owner: Json) -> dict[str, str]:
    """The address of each attachment of a run or an example, by name."""
    files = owner.get("files") or {}
    # The SDK downloads with a bare `requests.get`, which no setting of the client reaches.
    if files and select_proxy(site.api_url, get_environ_proxies(site.api_url)):
        raise ValueError(
            "The SDK would ask your proxy for these attachments. Add 127.0.0.1 to NO_PROXY."
        )
    paths = {name: f"{owner['id']}/{file['digest']}" for name, file in files.items()}
    return {
        name: f"{site.api_url}{PREFIX}{path}/{_signature(site, path)}"
        for name, path in paths.items()
    }


def described_links(site: Site, owner: Json) -> Json:
    """The links in the form that the SDK's older calls read."""
    return {
        f"attachment.{name}": {"presigned_url": url, "mime_type": owner["files"][name]["mime_type"]}
        for name, url in links(site, owner).items()
    }


def _signature(site: Site, path: str) -> str:
    return hmac.new(site.api_key.encode(), path.encode(), "sha256").hexdigest()


@route("GET", PREFIX + "{owner}/{digest}/{signature}")
def _download(site: Site, owner: str, digest: str, signature: str) -> Response:
    if not hmac.compare_digest(signature.encode(), _signature(site, f"{owner}/{digest}").encode()):
        raise NotFoundError("There is no attachment at this link.")
    # Under its own type, an attached page would run in a browser with the viewer's rights.
    return Response(200, site.store.attachments.read(owner, digest), "application/octet-stream")
