"""Scripted judges and servers. They prove plumbing, never the quality of a judge."""

import json
import re
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from uuid import uuid4

from langchain_core.documents import Document
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.retrievers import BaseRetriever
from langsmith.schemas import Example, Run
from pydantic import PrivateAttr

from langchain_customeval import as_evaluator, evaluate

ROOT = Path(__file__).parent.parent


class Scripted(BaseChatModel):
    """Answers with `script(prompt)`, or with the next of a list. An exception is raised."""

    script: Any
    _prompts: list = PrivateAttr(default_factory=list)

    def __init__(self, script, **fields):
        super().__init__(script=script, **fields)

    @property
    def _llm_type(self):
        return "scripted"

    @property
    def prompts(self):
        return self._prompts

    def bind_tools(self, *_, **__):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        prompt = "\n".join(message.text for message in messages)
        self._prompts.append(prompt)
        reply = self.script(prompt) if callable(self.script) else self.script
        if isinstance(reply, list):
            reply = reply[min(len(self._prompts), len(reply)) - 1]
        if isinstance(reply, BaseException):
            raise reply
        message = reply.model_copy() if isinstance(reply, AIMessage) else AIMessage(reply)
        return ChatResult(generations=[ChatGeneration(message=message)])


def section(prompt, name="response"):
    """The text between a prompt's delimiters."""
    return re.search(rf"<({name}-\w{{8}})>\n(.*?)\n</\1>", prompt, re.DOTALL)[2]


class StatusError(Exception):
    def __init__(self, status, message="failed", **headers):
        super().__init__(message)
        self.status_code = status
        self.response = SimpleNamespace(
            headers={k.replace("_", "-"): v for k, v in headers.items()}
        )


def completion(text, finish="stop", **choice):
    message = {"role": "assistant", "content": text}
    usage = {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100}
    choices = [{"index": 0, "message": message, "finish_reason": finish, **choice}]
    return {
        "id": "1",
        "object": "chat.completion",
        "model": "m",
        "choices": choices,
        "usage": usage,
    }


class Endpoint:
    """A loopback server that records requests.

    `answer(request)` gives a body, (status, body) or (status, body, headers).
    """

    def __init__(self, answer=lambda request: {}):
        self.requests = []
        self.answer = answer
        endpoint = self

        class Handler(BaseHTTPRequestHandler):
            def respond(self):
                raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                body = json.loads(raw) if raw[:1] in (b"{", b"[") else raw
                request = SimpleNamespace(
                    method=self.command, path=self.path, headers=self.headers, body=body, raw=raw
                )
                endpoint.requests.append(request)
                reply = endpoint.answer(request)
                status, reply, *headers = reply if isinstance(reply, tuple) else (200, reply)
                data = reply if isinstance(reply, bytes) else json.dumps(reply).encode() + b"\n"
                self.send_response(status)
                for name, value in (headers[0] if headers else {}).items():
                    self.send_header(name, value)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(data)))
                self.end_headers()
                with suppress(ConnectionError):  # The client has timed out.
                    self.wfile.write(data)

            do_GET = do_POST = do_PATCH = do_DELETE = do_CONNECT = respond  # noqa: N815

            def log_message(self, *_):
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 256

        self._server = Server(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()


def make_run(outputs, inputs=None, seconds=1, **fields):
    started = datetime.now(UTC)
    run_id = uuid4()
    return Run(
        id=run_id,
        trace_id=run_id,
        name="app",
        start_time=started,
        end_time=started + timedelta(seconds=seconds),
        inputs=inputs or {"question": "Q?"},
        outputs=outputs,
        **{"run_type": "chain", **fields},
    )


def make_example(outputs=None, inputs=None):
    return Example(id=uuid4(), inputs=inputs or {"question": "Q?"}, outputs=outputs)


def by_key(result):
    return {one["key"]: one for one in result.get("results", [result])}


def scores(result):
    return {key: one["score"] for key, one in by_key(result).items()}


def python(code, **options):
    """Run code in a new process, and return what it printed."""
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, timeout=300, **options
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def experiment_of(values, name=None, *, ids=None, metadata=None, options=None, **about):
    """An experiment with these scores under "quality". None is unscored, and "crash" a crash."""
    ids = range(len(values)) if ids is None else ids
    given = dict(zip(ids, values, strict=True))

    def app(inputs):
        if given[inputs["input"]] == "crash":
            raise RuntimeError("boom")
        return f"score {given[inputs['input']]}"

    @as_evaluator(**about)
    def quality(prediction):
        return float(prediction.split()[1])

    data = [{"id": one, "input": one, **(metadata(one) if metadata else {})} for one in ids]
    return evaluate(app, data, [quality], name=name, **(options or {}))


def calling(*calls, **fields):
    """A model's reply that asks for these (name, arguments) calls."""
    asked = [{"name": name, "args": args, "id": f"call_{uuid4().hex[:8]}"} for name, args in calls]
    return AIMessage("", tool_calls=asked, **fields)


def used(sent, received=0, model="gpt-4o"):
    """The fields of a reply that reports its tokens."""
    tokens = {"input_tokens": sent, "output_tokens": received, "total_tokens": sent + received}
    return {"usage_metadata": tokens, "response_metadata": {"model_name": model} if model else {}}


def only_row(app, evaluators=None, row=None, **options):
    """The stored row of a run on one example."""
    checks = evaluators or [lambda case: True]
    [found] = evaluate(app, [row or {"input": "q"}], checks, **options).rows()
    return found


def outcome(evaluator, prediction, **fields):
    """The first score, or the kind of its error."""
    first = next(iter(by_key(evaluator.invoke({"prediction": prediction, **fields})).values()))
    return first["error"]["kind"] if first["error"] else first["score"]


def outcomes(row):
    """By key: a row's score, or the kind of its error."""
    return {key: s.error.kind.value if s.error else s.score for key, s in row.scores.items()}


class Shelf(BaseRetriever):
    """Finds the same documents for any query."""

    sources: tuple = ("returns.md", "delivery.md")

    def _get_relevant_documents(self, query, **_):
        return [Document(f"Text of {name}", metadata={"source": name}) for name in self.sources]


PEOPLE = [("Ann", 30, "Oslo"), ("Bo", 30, "Lima"), ("Cy", 25, "Oslo"), ("Di", 41, None)]


def people_database(path="people.sqlite", people=PEOPLE):
    """A SQLite file with the table `people (name, age, city)`."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("CREATE TABLE people (name, age, city)")
        connection.executemany("INSERT INTO people VALUES (?, ?, ?)", people)
    return Path(path)
