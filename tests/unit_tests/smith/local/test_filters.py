import json
from datetime import timedelta

import pytest
from langsmith.utils import LangSmithError


def names(client, **query):
    return " ".join(run.name for run in client.list_runs(project_name="shop", order="asc", **query))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('eq(name, "ask")', "ask"),
        ("in(name, ['pay', 'greet'])", "pay greet"),
        ('and(eq(run_type, "chain"), gt(latency, 2))', "refund greet"),
        ('gte(latency, "8s")', "greet"),
        ('and(eq(is_root, true), not(eq(status, "error")))', "ask refund"),
        ("neq(error, null)", "pay greet"),
        ('search(error, "CARD")', "pay"),
        ('like(name, "%ir_")', "third"),
        ('or(has(tags, "beta"), has(tags, "bet"))', "ask"),
        ("and(eq(is_root, true), gt(total_tokens, 330))", "greet"),
        ("eq(total_tokens, 330)", "ask"),
        ('search("zürich")', "ask"),
        ('search("city")', ""),
        ('eq(thread_id, "t2")', "greet third"),
        ("""has(metadata, '{"user": "ann"}')""", "ask"),
        ('eq(metadata_key, "boss")', "refund"),
        ('eq(metadata_value, "ann")', "ask refund"),
        ('and(eq(metadata_key, "user"), eq(metadata_value, "ann"))', "ask"),
        ('and(eq(metadata_value, "ann"), and(eq(metadata_key, "user")))', "ask"),
        ('and(eq(metadata_key, "user"), neq(metadata_value, "ann"))', "refund"),
        ('and(eq(is_root, true), neq(metadata_key, "user"))', "greet"),
        ('and(eq(metadata_key, "tier"), eq(metadata_value, "2"))', "refund"),
        ('and(eq(metadata_key, "tier"), lt(metadata_value, 2))', "ask"),
        ('and(eq(input_key, "order.city"), eq(input_value, "Zürich"))', "ask"),
        ('and(eq(output_key, "answer"), like(output_value, "s%"))', "ask"),
        # refund has a score of 1 too, under another key
        ('and(eq(feedback_key, "correct"), eq(feedback_score, 1))', "ask"),
        ('and(eq(feedback_key, "correct"), lt(feedback_score, 1))', "refund"),
        ('and(eq(feedback_key, "tone"), eq(feedback_value, "kind"))', "ask"),
        (
            """and(
                eq(feedback_key, "correct"), eq(feedback_score, 0.0),
              eq(feedback_key, "speed"), gt(feedback_score, -1))""",
            "refund",
        ),
        (
            'and(and(eq(feedback_key, "correct"), eq(feedback_score, 1)), '
            'and(eq(feedback_key, "speed"), eq(feedback_score, 1)))',
            "",
        ),
    ],
)
def test_a_filter_finds_its_runs(client, shop, text, expected):
    assert names(client, filter=text) == expected


def test_times_are_compared_as_times_whatever_their_zone(client, shop):
    moment = (shop.start + timedelta(hours=2, seconds=90)).strftime("%Y-%m-%dT%H:%M:%S+02:00")
    assert names(client, filter=f'gt(start_time, "{moment}")') == "greet third"


def test_trace_and_tree_filters_look_at_the_root_and_at_any_run(client, shop):
    good = 'and(eq(feedback_key, "correct"), eq(feedback_score, 1))'
    assert names(client, run_type="llm", trace_filter=good) == "first second"
    assert names(client, is_root=True, tree_filter='eq(name, "pay")') == "refund"
    assert names(client, is_root=True, trace_filter='eq(name, "pay")') == ""


def test_a_text_may_hold_quotes_keywords_and_emoji(client):
    name = 'say "and(" or # \N{GRINNING FACE}'
    client.create_run(name, {}, "chain", project_name="shop")
    assert names(client, filter=f"eq(name, {json.dumps(name)})") == name


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ('eq(colour, "red")', "the field colour"),
        ('near(name, "x")', "near"),
        ('gt(name, "x")', r"gt\(name"),
        ('gt(latency, "soon")', "soon"),
        ('eq(is_root, "yes")', "is_root"),
        ("eq(name, other)", "other"),
        ("eq(name)", r"eq\(\)"),
        ("and()", r"and\(\)"),
        ("and(name)", "name"),
        ('eq(name, "x") # or not', "or not"),
        ('eq(name, "x"', "the filter eq"),
        ("run_type:llm AND latency:>5", "run_type:llm"),
        ('or(eq(name, "x"), eq(colour, 1))', "colour"),
        ('and(eq(feedback_key, "a"), or(eq(feedback_score, 1), eq(name, "x")))', "leaves open"),
    ],
)
@pytest.mark.parametrize("argument", ["filter", "trace_filter", "tree_filter"])
def test_what_is_not_understood_is_named_even_where_there_are_no_runs(
    client, argument, text, named
):
    with pytest.raises(LangSmithError, match=f"does not support.*{named}"):
        list(client.list_runs(**{argument: text}))
