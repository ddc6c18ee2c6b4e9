#!/usr/bin/env python3
"""An OpenAI-compatible endpoint on loopback, for timing and fault drills.

It judges nothing: it answers with a fixed text, or with any value that fits the
JSON schema it was sent. Use it to measure speed, requests and fault handling,
never the quality of a judge. Needs aiohttp.

    judge_server.py --port 8901
    POST /configure {"latency": 0.05, "rps": 100, "fail_every": 10}   also resets the counts
    GET  /stats
"""

import argparse
import asyncio
import json
import time
from dataclasses import asdict, dataclass
from typing import Any

from aiohttp import web

Json = dict[str, Any]


@dataclass
class Settings:
    latency: float = 0.05
    rps: float = 0  # requests admitted a second, the rest get 429; 0 is no limit
    fail_every: int = 0  # every Nth request gets 500
    fail_on: str = ""  # a request that holds this text always gets 500
    reply: str = "The answer addresses the question.\n85"
    ignore_schema: bool = False  # send `reply` even where a schema was asked for
    finish_reason: str = "stop"
    low_on: str = ""  # a request that holds this text gets the lowest score that its schema allows


@dataclass
class Counts:
    requests: int = 0
    answered: int = 0
    throttled: int = 0
    failed: int = 0
    prompt_chars: int = 0
    in_flight: int = 0
    peak_in_flight: int = 0


def fit(schema: Json, root: Json, is_low: bool = False) -> Any:
    """A value that satisfies `schema`."""
    if "$ref" in schema:
        return fit(root["$defs"][schema["$ref"].rsplit("/", 1)[1]], root, is_low)
    if options := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
        return fit(options[0], root, is_low)
    if "const" in schema:
        return schema["const"]
    if "enum" in schema:
        return schema["enum"][-1 if is_low else 0]
    kind = schema.get("type", "object")
    match kind[0] if isinstance(kind, list) else kind:
        case "object":
            return {k: fit(v, root, is_low) for k, v in schema.get("properties", {}).items()}
        case "array":
            return [fit(schema.get("items", {}), root, is_low)] * schema.get("minItems", 2)
        case "integer" | "number":
            return schema.get("minimum", 0) if is_low else schema.get("maximum", 1)
        case "boolean":
            return not is_low
        case _:
            return "The answer addresses the question."


class Judge:
    def __init__(self) -> None:
        self.reset({})

    def reset(self, settings: Json) -> None:
        self.settings = Settings(**settings)
        self.counts = Counts()
        self.allowance = self.settings.rps
        self.refilled = time.monotonic()

    def admit(self) -> bool:
        rps = self.settings.rps
        now = time.monotonic()
        if not rps:
            return True
        self.allowance = min(rps, self.allowance + (now - self.refilled) * rps)
        self.refilled = now
        if self.allowance < 1:
            return False
        self.allowance -= 1
        return True

    def message(self, body: Json) -> Json:
        text = self.settings.reply
        tools = body.get("tools")
        is_low = bool(self.settings.low_on) and self.settings.low_on in str(body["messages"])
        schema = (body.get("response_format") or {}).get("json_schema", {}).get("schema")
        if self.settings.ignore_schema or not (schema or tools):
            return {"role": "assistant", "content": text}
        if schema:
            return {"role": "assistant", "content": json.dumps(fit(schema, schema, is_low))}
        tool = tools[0]["function"]
        arguments = json.dumps(fit(tool["parameters"], tool["parameters"], is_low))
        call = {"name": tool["name"], "arguments": arguments}
        calls = [{"id": "call_1", "type": "function", "function": call}]
        return {"role": "assistant", "content": None, "tool_calls": calls}

    async def complete(self, request: web.Request) -> web.Response:
        raw = await request.text()
        settings = self.settings
        counts = self.counts
        counts.requests += 1
        if not self.admit():
            counts.throttled += 1
            return error(429, "rate_limit_exceeded", {"retry-after": "1"})
        unlucky = settings.fail_every and counts.requests % settings.fail_every == 0
        if unlucky or (settings.fail_on and settings.fail_on in raw):
            counts.failed += 1
            return error(500, "server_error")
        counts.in_flight += 1
        counts.peak_in_flight = max(counts.peak_in_flight, counts.in_flight)
        await asyncio.sleep(settings.latency)
        counts.in_flight -= 1
        counts.answered += 1
        counts.prompt_chars += len(raw)
        body = json.loads(raw)
        tokens = len(raw) // 4
        choice = {
            "index": 0,
            "message": self.message(body),
            "finish_reason": settings.finish_reason,
        }
        usage = {"prompt_tokens": tokens, "completion_tokens": 20, "total_tokens": tokens + 20}
        head = {"id": f"chatcmpl-{counts.requests}", "object": "chat.completion", "created": 0}
        return web.json_response(
            {**head, "model": body["model"], "choices": [choice], "usage": usage}
        )

    async def configure(self, request: web.Request) -> web.Response:
        self.reset(await request.json())
        return web.json_response(asdict(self.settings))

    async def stats(self, _: web.Request) -> web.Response:
        return web.json_response(asdict(self.counts))


def error(status: int, code: str, headers: dict[str, str] | None = None) -> web.Response:
    body = {"error": {"message": code, "type": code, "code": code}}
    return web.json_response(body, status=status, headers=headers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8901)
    port = parser.parse_args().port
    judge = Judge()
    app = web.Application(client_max_size=2**26)
    app.router.add_post("/v1/chat/completions", judge.complete)
    app.router.add_post("/configure", judge.configure)
    app.router.add_get("/stats", judge.stats)
    web.run_app(app, host="127.0.0.1", port=port, access_log=None, print=None, backlog=2048)


if __name__ == "__main__":
    main()
