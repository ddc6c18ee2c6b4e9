"""What the server tells a client about itself."""

from langchain_customeval.smith.local.routing import Json, Site, route

INFO: Json = {
    "version": "0.16.0",
    "instance_flags": {"ch_query_enabled": True, "sdb_query_enabled": False},
    "batch_ingest_config": {
        "use_multipart_endpoint": False,
        "size_limit": 100,
        "size_limit_bytes": 20_971_520,
        "scale_up_nthreads_limit": 1,
        "scale_up_qsize_trigger": 1000,
        "scale_down_nempty_trigger": 4,
    },
}


@route("GET", "/info")
def _info(site: Site) -> Json:
    return INFO
