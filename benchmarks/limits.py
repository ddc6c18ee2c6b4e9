"""How the package behaves at scale and under limits. Each part runs in a new process.

python -m benchmarks.limits [rate cache scale combined store live ray texts startup]
"""

import contextlib
import io
import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

import langchain_customeval as ce
from benchmarks.harness import in_child, peak_megabytes, timed
from benchmarks.texts import prose, rows
from tests.processes import JudgeServer


@contextlib.contextmanager
def judge_server(**settings):
    with JudgeServer() as server:
        os.environ.update(server.environment)
        server.configure(**settings)
        yield server


def heuristics():
    return [ce.is_empty, ce.ExactMatchEvaluator(), ce.BlocklistEvaluator(["damn", "harbour"])]


def median_seconds(work, rounds=5):
    return statistics.median(timed(work)[0] for _ in range(rounds))


def rate():
    data, evaluate, judge = rows(2000), ce.evaluate, ce.RelevanceEvaluator
    with judge_server(latency=0.05, rps=100) as server:
        seconds, summary = timed(lambda: evaluate(None, data, [judge()]).summary())
        scored, refused = summary["scored_relevance"].scored, server.stats()["throttled"]
    yield (
        f"limit of 100 a second: {scored} of 2000 scored at {2000 / seconds:.0f} a second, "
        f"{refused} requests refused"
    )


def cache():
    data = rows(1000)
    changed = [
        row | {"prediction": "Changed."} if n % 5 == 0 else row for n, row in enumerate(data)
    ]
    with judge_server() as server:
        for name, given in (("first", data), ("unchanged", data), ("20% changed", changed)):
            server.configure(latency=0.05)
            ce.evaluate(None, given, [ce.RelevanceEvaluator()])
            yield f"cache, {name}: {server.stats()['requests']} requests"


def write_rows(count):
    with open("rows.jsonl", "w") as file:
        for n in range(count):
            texts = {
                "input": f"Question {n}: {prose(n, 10)}",
                "prediction": prose(n % 977, 20),
                "reference": prose(n % 977 + n % 2, 20),
            }
            file.write(json.dumps(texts) + "\n")
    return "rows.jsonl"


def sized(count):
    path, evaluate, evaluators = write_rows(int(count)), ce.evaluate, heuristics()
    yield timed(lambda: evaluate(None, path, evaluators).summary())[0], peak_megabytes()


def scale():
    for count in (20_000, 200_000):
        seconds, peak = map(
            statistics.median,
            zip(*(in_child("limits", "--part", "sized", count)[0] for _ in range(3)), strict=True),
        )
        yield f"{count:,} rows of three heuristics from a file: {seconds:.2f} s, peak {peak:.0f} MB"


def on_dataset(client, evaluators):
    from langchain_classic.smith import RunEvalConfig

    config = RunEvalConfig(custom_evaluators=evaluators)
    with contextlib.redirect_stdout(io.StringIO()):
        return timed(
            lambda: client.run_on_dataset("d", lambda inputs: "An answer.", evaluation=config)
        )[0]


def client_with(count):
    client = ce.LocalClient()
    examples = [
        {"inputs": {"input": row["input"]}, "outputs": {"output": row["reference"]}}
        for row in rows(count)
    ]
    client.create_examples(dataset_id=client.create_dataset("d").id, examples=examples)
    return client


def combined():
    client = client_with(100)
    with judge_server(latency=0.2):
        judges = [
            ce.RelevanceEvaluator(),
            ce.RubricEvaluator("coherence"),
            ce.RubricEvaluator("helpfulness"),
        ]
        on_dataset(client, [ce.combine(judges)])
        apart, together = on_dataset(client, judges), on_dataset(client, [ce.combine(judges)])
    yield (
        f"run_on_dataset, three judges at 200 ms, 100 rows: {apart:.1f} s apart, "
        f"{together:.1f} s combined, {apart / together:.1f}x"
    )


def store():
    from uuid import uuid4

    client = client_with(200)
    empty = min(on_dataset(client, heuristics()) for _ in range(3))
    ce.evaluate(None, write_rows(100_000), heuristics())
    with client.store.database.transaction():
        for _ in range(50_000):
            client.store.inbox.put_run(
                {"id": (run := str(uuid4())), "name": "app", "session_name": "evaluators"}
            )
            client.store.inbox.add_feedback({"run_id": run, "key": "k", "score": 1})
    full = min(on_dataset(client, heuristics()) for _ in range(3))
    yield (
        f"run_on_dataset, 200 rows: {empty:.2f} s on an empty store, {full:.2f} s beside 100,000 "
        f"rows and 50,000 runs"
    )


def live():
    from langchain_core.language_models import FakeListChatModel
    from langchain_core.output_parsers import StrOutputParser
    from langchain_core.prompts import PromptTemplate

    chain = (
        PromptTemplate.from_template("{q}")
        | FakeListChatModel(responses=["An answer."], sleep=0.02)
        | StrOutputParser()
    )
    with judge_server(latency=0.05):
        scorer = ce.LiveScorer([ce.is_empty, ce.RelevanceEvaluator()], client=ce.LocalClient())
        apps, times = {"plain": chain, "scored": scorer.attach(chain)}, {"plain": [], "scored": []}
        for name in ["scored", "plain"] * 3:
            times[name] += [
                timed(lambda name=name: apps[name].invoke({"q": "Why?"}))[0] for _ in range(100)
            ]
            scorer.flush()
    added = (
        1000 * (average(times["scored"][100:]) - average(times["plain"]))
        for average in (statistics.median, statistics.fmean)
    )
    yield "live scoring adds {:.2f} ms (median), {:.2f} ms (mean) to a 20 ms call; ".format(
        *added
    ) + str(scorer.counts)


def ray():
    data, evaluators = rows(6000, words=300), [ce.ChrfEvaluator(), ce.BleuEvaluator()]
    alone, first = timed(lambda: ce.evaluate(None, data, evaluators))
    starting, _ = timed(lambda: ce.evaluate(None, data[:2], evaluators, executor="ray", workers=2))
    spread, second = timed(lambda: ce.evaluate(None, data, evaluators, executor="ray", workers=2))
    assert first.summary() == second.summary()
    yield (
        f"chrF and BLEU, 6,000 rows: {alone:.1f} s alone, {spread:.1f} s on two Ray workers, "
        f"{alone / spread:.2f}x; a first run also starts Ray: {starting:.1f} s"
    )


def texts():
    text = prose(0, 200)
    for count in (10, 10_000):
        blocklist = ce.BlocklistEvaluator([f"{prose(n, 1)[:-1]}{n}x" for n in range(count)])
        yield (
            f"blocklist of {count:,} terms: "
            f"{1000 * median_seconds(lambda b=blocklist: b.batch([text] * 1000)):.0f} "
            f"microseconds a text"
        )
    checks = [
        ce.is_empty,
        ce.BlocklistEvaluator("a"),
        ce.RegexEvaluator("z$"),
        ce.LengthEvaluator(1),
        ce.ToolCallEvaluator([]),
    ]
    names = "Contains ExactMatch TokenF1 Bleu Chrf Rouge EditSimilarity Numeric MultipleChoice "
    names += "ValidJson Pii Refusal"
    checks += [getattr(ce, f"{name}Evaluator")() for name in names.split()]
    for check in checks:
        growth = []
        for unit in (text, "1", "1 ", "a@", " ", "A.\n", "answer is ", "[", "é", "+1 (2", "AB12 "):
            small, large = (
                min(
                    timed(
                        lambda c=check, t=text_of_size: c.invoke(
                            {"prediction": t, "reference": "A: 1"}
                        )
                    )[0]
                    for _ in "123"
                )
                for text_of_size in (unit * (size // len(unit)) for size in (20_000, 200_000))
            )
            growth.append((large / small, large, unit[:10]))
        yield "{}: 10 times the text takes at most {:.0f} times as long ({:.3f} s, {!r})".format(
            check.feedback_keys[0], *max(growth)
        )


def startup():
    command = [Path(sys.executable).with_name("customeval"), "--help"]
    seconds = median_seconds(lambda: subprocess.run(command, capture_output=True, check=True))
    yield f"customeval --help: {seconds:.2f} s"
    command[1:] = ["score", write_rows(1), "-e", "exact_match", "-e", "contains"]
    seconds = median_seconds(lambda: subprocess.run(command, capture_output=True, check=True))
    yield f"customeval score, one row and two heuristics: {seconds:.2f} s"


PARTS = ["rate", "cache", "scale", "combined", "store", "live", "ray", "texts", "startup"]

if __name__ == "__main__":
    if sys.argv[1:2] == ["--part"]:
        print(json.dumps(list(globals()[sys.argv[2]](*sys.argv[3:]))))
    else:
        for part in sys.argv[1:] or PARTS:
            print(*in_child("limits", "--part", part), sep="\n", flush=True)
