"""OpenAI's and Anthropic's batch and live APIs, as their references describe them."""

import json
import random
import re
import threading
import time
import zlib
from collections import Counter
from datetime import UTC, datetime
from itertools import count

from tests.providers import anthropic_reply, chat_reply, responses_reply
from tests.support import Endpoint


def prompt_of(body):
    return json.dumps(body.get("messages") or body["input"])


class BatchServer(Endpoint):
    """Gives each prompt its own score, and shuffles the results.

    Attributes:
        fate: For a prompt and how often it was sent before: "ok", "error", "expired",
            "timeout", "unreadable" or "invalid".
        is_done: Whether a batch, given by its number, has ended.
        most_queued: OpenAI turns away a batch that would take the queue past so many requests.
        after_create: Called once a batch exists. What it returns replaces the reply.
        paid: How often each prompt was billed.
    """

    def __init__(self):
        super().__init__(self._route)
        self.fate = lambda prompt, earlier: "ok"
        self.is_done = lambda number: True
        self.after_create = lambda: None
        self.most_queued = 10**9
        self.batches = []
        self.paid = Counter()
        self.live_requests = 0
        self._sent = Counter()
        self._files = {}
        self._file_numbers = count()
        self._lock = threading.Lock()

    def _route(self, request):
        path = request.path.partition("?")[0].removeprefix("/v1")
        show = self._anthropic_batch if path.startswith("/messages") else self._openai_batch
        if path in ("/chat/completions", "/responses", "/messages"):
            with self._lock:
                self.live_requests += 1
            return self._reply(request.body, path == "/messages")
        if path == "/files":
            lines = re.findall(rb'^\{"custom_id".*$', request.raw, re.MULTILINE)
            return {"id": self._keep(b"\n".join(lines)), "object": "file"}
        if request.method == "DELETE":
            del self._files[path.split("/")[2]]
            return {"deleted": True}
        if path.startswith("/files/"):
            return self._files[path.split("/")[2]]
        if request.method == "POST":
            batch = self._create(request.body)
            return self.after_create() or show(batch)
        if path.endswith("/batches"):
            return {"data": [show(one) for one in reversed(self.batches)], "has_more": False}
        batch = self.batches[int(re.search(r"batch_(\d+)", path)[1])]
        return self._files[batch["output"]] if path.endswith("/results") else show(batch)

    def _keep(self, content):
        with self._lock:
            name = f"file_{next(self._file_numbers)}"
            self._files[name] = content
            return name

    def _keep_lines(self, lines):
        """The name of a new JSON Lines file, or None if there are no lines."""
        if not lines:
            return None
        return self._keep("".join(json.dumps(line) + "\n" for line in lines).encode())

    def _reply(self, body, is_anthropic, text=None):
        score = zlib.crc32(prompt_of(body).partition("</response")[0].encode()) % 101
        text = text or json.dumps({"reasoning": "Fine.", "score": score})
        if is_anthropic:
            return anthropic_reply(text)
        return chat_reply(text) if "messages" in body else responses_reply(text)

    def _create(self, body):
        is_anthropic = "requests" in body
        requests = body.get("requests") or [
            json.loads(line) for line in self._files[body["input_file_id"]].splitlines()
        ]
        ids = [one["custom_id"] for one in requests]
        assert len(set(ids)) == len(ids)
        assert all(re.fullmatch(r"[\w-]{1,64}", one) for one in ids)
        batch = {"time": time.time(), "requests": requests, "body": body}
        batch["is_turned_away"] = len(requests) > self.most_queued
        results = [] if batch["is_turned_away"] else [self._result(one) for one in requests]
        random.Random(0).shuffle(results)
        output = []
        errors = []
        for line, failed in results:
            # OpenAI gives failures a file of their own.
            if failed and not is_anthropic:
                errors.append(line)
            else:
                output.append(line)
        batch["output"] = self._keep_lines(output)
        batch["errors"] = self._keep_lines(errors)
        with self._lock:
            batch["number"] = len(self.batches)
            self.batches.append(batch)
        return batch

    def _result(self, request):
        """A line of results, and whether it is a failure."""
        body = request.get("params") or request["body"]
        assert not {"extra_body", "stream"} & body.keys()
        prompt = prompt_of(body)
        fate = self.fate(prompt, self._sent[prompt])
        self._sent[prompt] += 1
        is_paid = fate in ("ok", "unreadable")
        self.paid[prompt] += 1 if is_paid else 0
        reply = self._reply(body, "params" in request, "Hm." if fate == "unreadable" else None)
        kind = "invalid_request_error" if fate == "invalid" else "api_error"
        error = {"type": "error", "error": {"type": kind, "message": "No."}}
        if "params" in request:
            failure = (
                {"type": "expired"} if fate == "expired" else {"type": "errored", "error": error}
            )
            line = {"result": {"type": "succeeded", "message": reply} if is_paid else failure}
        elif fate in ("expired", "timeout"):
            code = "batch_expired" if fate == "expired" else "request_timeout"
            line = {"response": None, "error": {"code": code, "message": "Too late."}}
        else:
            status = 200 if is_paid else 400 if fate == "invalid" else 500
            line = {"response": {"status_code": status, "body": reply if is_paid else error}}
        return {"custom_id": request["custom_id"], **line}, not is_paid

    def _openai_batch(self, batch):
        shown = {
            "id": f"batch_{batch['number']}",
            "created_at": int(batch["time"]),
            "metadata": batch["body"].get("metadata"),
            "status": "in_progress",
        }
        if batch["is_turned_away"]:
            errors = {
                "data": [{"code": "token_limit_exceeded", "message": "Enqueued token limit."}]
            }
            return shown | {"status": "failed", "errors": errors}
        if not self.is_done(batch["number"]):
            return shown
        has_expired = batch["errors"] and b"batch_expired" in self._files[batch["errors"]]
        shown["input_file_id"] = batch["body"]["input_file_id"]
        files = {"output_file_id": batch["output"], "error_file_id": batch["errors"]}
        return shown | files | {"status": "expired" if has_expired else "completed"}

    def _anthropic_batch(self, batch):
        name = f"msgbatch_{batch['number']}"
        is_done = self.is_done(batch["number"])
        counts = dict.fromkeys(("succeeded", "errored", "canceled", "expired"), 0)
        return {
            "id": name,
            "created_at": datetime.fromtimestamp(batch["time"], UTC).isoformat(),
            "processing_status": "ended" if is_done else "in_progress",
            "request_counts": counts | {"processing": len(batch["requests"])},
            "results_url": f"{self.url}/v1/messages/batches/{name}/results" if is_done else None,
        }
