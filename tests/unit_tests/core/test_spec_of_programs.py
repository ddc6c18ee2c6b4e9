"""An edit anywhere in a program changes its description, and nothing else does."""

import runpy
from functools import cached_property

import pytest

from langchain_customeval.core.spec import describe
from langchain_customeval.core.spec_changes import changes

HEAD = '''
import enum, functools
from langchain.agents import create_agent
from langchain.agents.middleware import *
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI

def helper(): return VALUE

@tool
def look_up(question: str) -> str:
    """Finds a policy."""

def agent(*middleware, tool=look_up):
    return create_agent(ChatOpenAI(api_key="none"), [tool], middleware=middleware)
'''
PROGRAMS = {
    "cached helper": "cached = functools.lru_cache(helper)\napp = lambda: cached()",
    "enum": "class Limit(enum.Enum):\n  WORDS = VALUE\napp = lambda: Limit.WORDS.value",
    "dispatch": "app = functools.singledispatch(lambda _: 0)\napp.register(str, lambda _: VALUE)",
    "dynamic prompt": "app = agent(dynamic_prompt(lambda request: helper()))",
    "node hook": "app = agent(before_model(lambda state, runtime: helper()))",
    "tool hook": "async def hook(request, handler): helper()\napp = agent(wrap_tool_call(hook))",
    "middleware setting": "app = agent(ToolCallLimitMiddleware(run_limit=VALUE))",
    "tool description": "app = agent(tool=tool('t', description='Up to VALUE')(lambda: 0))",
}


@pytest.fixture
def described(tmp_path):
    def load(program, value):
        path = tmp_path / f"program_{len(list(tmp_path.iterdir()))}.py"
        path.write_text((HEAD + program).replace("VALUE", str(value)))
        return describe(runpy.run_path(str(path))["app"])

    return load


@pytest.mark.parametrize("program", PROGRAMS.values(), ids=PROGRAMS)
def test_an_edit_is_a_change_and_loading_again_is_none(described, program):
    old = described(program, 2)
    assert changes(old, described(program, 2)) == []
    assert changes(old, described(program, 9)) != []


class Vocabulary:
    def __init__(self):
        self.calls = 0

    @cached_property
    def words(self):
        return {"a"}

    def has(this, word):  # noqa: N805
        this.calls += 1
        return word in this.words


def test_what_a_helper_object_caches_or_counts_is_no_change():
    vocabulary = Vocabulary()
    before = describe(vocabulary)
    vocabulary.has("a")
    assert describe(vocabulary) == before
