from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from uuid import uuid4

import pytest


@pytest.fixture
def shop(client):
    """Three traces in the project "shop", a minute apart, an hour ago.

    | Root | Seconds | Thread | Below it | Feedback |
    | ask | 1 | t1 | model (100 + 10 tokens), model (200 + 20) | correct 1, tone "kind" |
    | refund | 3 | t1 | the tool pay, which fails | correct 0, speed 1 |
    | greet | 8, fails | t2 | model (1000 + 100) | correct failed |
    """
    start = datetime.now(UTC) - timedelta(hours=1)
    project = client.create_project("shop")
    ids = {}

    def add(name, minute, seconds, run_type="chain", parent=None, metadata=None, **fields):
        ids[name] = uuid4()
        began = start + timedelta(minutes=minute)
        client.create_run(
            name,
            fields.pop("inputs", {}),
            run_type,
            id=ids[name],
            parent_run_id=ids.get(parent),
            project_name="shop",
            start_time=began,
            end_time=began + timedelta(seconds=seconds),
            extra={"metadata": metadata or {}},
            **fields,
        )

    def model(name, minute, parent, sent, received):
        usage = {"input_tokens": sent, "output_tokens": received, "total_tokens": sent + received}
        about = {"ls_model_name": "gpt-4o-mini"}
        add(name, minute, 0.5, "llm", parent, about, outputs={"usage_metadata": usage})

    def feedback(name, key, **fields):
        client.create_feedback(ids[name], key, **fields)

    about = {"thread_id": "t1", "user": "ann", "tier": 1}
    question = {"order": {"city": "Zürich"}}
    add("ask", 0, 1, metadata=about, tags=["beta"], inputs=question, outputs={"answer": "Soon"})
    model("first", 0.001, "ask", 100, 10)
    model("second", 0.002, "ask", 200, 20)
    add("refund", 1, 3, metadata={"thread_id": "t1", "user": "bob", "boss": "ann", "tier": 2})
    add("pay", 1.001, 1, "tool", "refund", error="ValueError: no card")
    add("greet", 2, 8, metadata={"session_id": "t2"}, error="TimeoutError: slow")
    model("third", 2.001, "greet", 1000, 100)
    feedback("ask", "correct", score=1, comment="Right.", feedback_source_type="model")
    feedback("ask", "tone", value="kind")
    feedback("refund", "correct", score=0, feedback_source_type="model")
    feedback("refund", "speed", score=1)
    feedback("greet", "correct", error=True, feedback_source_type="model")
    return SimpleNamespace(id=str(project.id), ids={n: str(i) for n, i in ids.items()}, start=start)
