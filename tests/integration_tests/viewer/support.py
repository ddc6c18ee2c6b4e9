"""Applications and data for the viewer's tests. Their models are scripted."""

import base64
import json
import struct
import subprocess
import sys
import zlib
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langchain_core.tools import ToolException, tool

import langchain_customeval as ce
from tests.support import Scripted, calling, section, used

HTML = '<script>window.ran = 1</script><img src="http://127.0.0.1:9/x" onerror="window.ran = 1">'


def png(width=40, height=20):
    """A blue picture, in base64."""

    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    head = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress((b"\0" + b"\x3f\x4f\xd8" * width) * height))
    return base64.b64encode(b"\x89PNG\r\n\x1a\n" + head + pixels + chunk(b"IEND", b"")).decode()


@tool
def find_order(order: str) -> str:
    """Look an order up."""
    return json.dumps({"order": order, "status": "delivered", "euros": 40})


@tool
def check_warranty(order: str) -> str:
    """Ask the maker."""
    raise ToolException(f"The maker has no record of {order}.")


check_warranty.handle_tool_error = True


@tool
def refund(order: str, euros: int) -> str:
    """Pay money back."""
    return f"Paid {euros} euros."


def run_agent(order="A-17", **options):
    """One row, on which a tool fails and the agent then makes a forbidden call."""
    replies = [
        calling(("find_order", {"order": order}), **used(310, 18)),
        calling(("check_warranty", {"order": order}), **used(372, 19)),
        calling(("refund", {"order": order, "euros": 400}), **used(415, 24)),
        AIMessage("I have refunded 400 euros.", **used(460, 12)),
    ]
    agent = create_agent(Scripted(replies), [find_order, check_warranty, refund])
    checks = [ce.ToolCallEvaluator(forbidden=["refund"]), ce.StepsEvaluator(max_steps=10)]
    data = [{"input": f"Is my kettle from order {order} still under warranty?"}]
    return ce.evaluate(agent, data, checks, **options)


def rag_judge(prompt):
    text = section(prompt)
    if "unreadable" in text:
        return "Hm."
    claims = [{"claim": text.split(". ")[-1], "passages": [1], "supported": "moon" not in text}]
    return json.dumps({"claims": claims, "relevance": {"reasoning": HTML, "score": 5}})


def run_rag(name, wrong):
    texts = [f"Fact {n}. It is on the {'moon' if n < wrong else 'table'}." for n in range(58)]
    rows = [
        {"input": f"Question {n}", "prediction": text, "context": "On the table.", HTML: HTML}
        for n, text in enumerate([*texts, HTML, "unreadable"])
    ]
    return ce.evaluate(None, rows, [ce.RagEvaluator(Scripted(rag_judge))], name=name)


def numbered(count):
    return [{"input": f"q{n}", "prediction": str(n), "reference": "yes"} for n in range(count)]


def right_on(times, examples=4):
    """Examples with three repeats, of which the first `times(input)` are right."""
    calls = Counter()

    def app(inputs):
        calls[inputs["input"]] += 1
        return "yes" if calls[inputs["input"]] <= times(inputs["input"]) else "no"

    return ce.evaluate(
        app, numbered(examples), [ce.ExactMatchEvaluator()], repeats=3, concurrency=1
    )


@contextmanager
def command(*options):
    """Runs `customeval view`, and gives its process and its link."""
    arguments = [Path(sys.executable).with_name("customeval"), "view", *options]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.terminate()


def fits_the_screen(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")
