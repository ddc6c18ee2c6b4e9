"""Runs an answer and its tests inside a sandbox, and prints how that went.

Other sandboxes are sent this file as text, so it imports only the standard library. A report is a
line of JSON after a token that the answer is not told, so ending early proves nothing.
"""

from __future__ import annotations

import ast
import json
import os
import symtable
import sys
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any

_ANSWER = "<answer>"
_TESTS = "<tests>"
_LONGEST_TEXT = 1000
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_PYTEST_HOOKS = ("setup_function", "setup_method", "setup_class", "setup_module")
_ASSERTIONS = frozenset({"AssertionError", "Exception", "BaseException"})


class BrokenTestsError(Exception):
    """The tests can say nothing about any answer."""


def run(answer: str, tests: str, token: str) -> None:
    """Report "started", and then "passed", "failed" or "broken". Never returns."""
    channel = os.dup(1)  # The answer may close or replace its standard output.
    process = os.getpid()

    def report(outcome: str, **fields: object) -> None:
        for stream in (sys.stdout, sys.stderr):
            with suppress(Exception):
                stream.flush()
        if os.getpid() == process:  # and not a copy that the answer forked
            line = json.dumps({"outcome": outcome, **fields})
            os.write(channel, f"\n{token}{line}\n".encode())

    report("started")
    try:
        _run_tests(answer, tests)
    except BrokenTestsError as error:
        report("broken", error=str(error))
    except BaseException as error:
        report("failed", **_describe(error, tests))
    else:
        report("passed")
    os._exit(0)  # without waiting for threads that the answer left


def _run_tests(answer: str, tests: str) -> None:
    script, names = _compile_tests(tests)
    # Not yet "__main__", so that the answer's own demonstration does not run.
    module = sys.modules["solution"] = ModuleType("solution")
    exec(_compile(answer, _ANSWER), vars(module))
    if _would_replace(tests, vars(module)):  # such as `datetime`, on which the answer relies
        answers = vars(module)
        module = ModuleType("__main__")
        vars(module).update(answers)
    module.__name__ = "__main__"
    sys.modules["__main__"] = module
    try:
        exec(script, vars(module))
        ran = sum(_run_test(getattr(module, name)) for name in names)
    except ModuleNotFoundError as error:
        if [file for file, _ in _places(error)][-1] == _TESTS:
            raise BrokenTestsError(f"They import {error.name}, which is not installed.") from None
        raise
    if names and not ran:
        raise BrokenTestsError("None of them ran.")


def _would_replace(tests: str, names: dict[str, Any]) -> bool:
    symbols = symtable.symtable(tests, _TESTS, "exec").get_symbols()
    return any(one.get_name() in names for one in symbols if one.is_assigned() or one.is_imported())


def _compile(source: str | ast.Module, name: str) -> CodeType:
    code: CodeType = compile(source, name, "exec", dont_inherit=True, optimize=0)
    return code


def _compile_tests(tests: str) -> tuple[CodeType, list[str]]:
    """Their code, and the names of the test functions and classes that it leaves to a runner."""
    try:
        tree = ast.parse(tests, _TESTS)
        _remove_runners(tree.body)
        script = _compile(tree, _TESTS)
    except (SyntaxError, ValueError) as error:
        raise BrokenTestsError(f"They are not valid Python: {error}.") from None
    names = []
    for node in tree.body:
        if isinstance(node, ast.ClassDef) and any(map(_is_test, node.body)):
            names.append(node.name)
        elif isinstance(node, _FUNCTIONS) and not _is_called(node, tree):
            if _is_test(node):
                names.append(node.name)
            elif any(isinstance(inner, ast.Assert) for inner in ast.walk(node)):
                raise BrokenTestsError(f"They define {node.name}() and never call it.")
    nodes = list(ast.walk(tree))
    for inner in nodes:
        if flaw := _flaw(inner):
            raise BrokenTestsError(f"Line {getattr(inner, 'lineno', 1)} {flaw}.")
    runs_something = names or any(map(_may_check, tree.body))
    if not (runs_something and any(map(_can_fail, nodes))):
        raise BrokenTestsError("They assert nothing.")
    return script, names


def _flaw(node: ast.AST) -> str | None:
    """Why a wrong answer could pass this part of the tests, or a right one fail it."""
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Compare):
        return "is a comparison without assert"
    if isinstance(node, ast.Try) and any(map(_hides_failure, node.handlers)):
        inside = (inner for statement in node.body for inner in ast.walk(statement))
        if any(isinstance(inner, ast.Assert) for inner in inside):
            return "catches its own assertion"
    if isinstance(node, (*_FUNCTIONS, ast.ClassDef)):
        marks = " ".join(map(ast.unparse, node.decorator_list)).replace("mark.asyncio", "")
        if "mark." in marks or "fixture" in marks or node.name in _PYTEST_HOOKS:
            return "needs pytest's marks, fixtures or set-up"
    return None


def _hides_failure(handler: ast.ExceptHandler) -> bool:
    caught = ast.unparse(handler.type).strip("()").split(", ") if handler.type else _ASSERTIONS
    return not _ASSERTIONS.isdisjoint(caught) and not any(map(_can_fail, ast.walk(handler)))


def _can_fail(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        name = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
        return str(name).startswith(("assert", "raises", "fail", "exit"))
    return isinstance(node, (ast.Assert, ast.Raise))


def _remove_runners(statements: list[ast.stmt]) -> None:
    """A runner would exit before the end. Its tests are run without it."""
    for place, node in enumerate(statements):
        if isinstance(node, ast.If):
            _remove_runners(node.body)
        elif isinstance(node, (ast.Expr, ast.Raise)) and any(map(_is_runner, ast.walk(node))):
            statements[place] = ast.copy_location(ast.Pass(), node)


def _is_runner(node: ast.AST) -> bool:
    is_main = isinstance(node, ast.Attribute) and node.attr == "main"
    return is_main and ast.unparse(node) in ("unittest.main", "pytest.main")


def _is_test(node: ast.stmt) -> bool:
    if isinstance(node, ast.ClassDef):
        return any(map(_is_test, node.body))
    return isinstance(node, _FUNCTIONS) and node.name.startswith("test")


def _is_called(function: ast.FunctionDef | ast.AsyncFunctionDef, tree: ast.Module) -> bool:
    others = (node for node in reversed(tree.body) if node is not function)
    nodes = (inner for node in others for inner in ast.walk(node))
    return any(isinstance(node, ast.Name) and node.id == function.name for node in nodes)


def _may_check(node: ast.stmt) -> bool:
    if isinstance(node, (*_FUNCTIONS, ast.ClassDef)):
        return False
    return any(isinstance(inner, (ast.Assert, ast.Call, ast.Raise)) for inner in ast.walk(node))


def _run_test(test: Any) -> int:
    """Run a test function, or a class of them, and count those that ran."""
    if not isinstance(test, type):
        _call(test)
        return 1
    import unittest  # slow to import, and most tests are plain assertions

    if issubclass(test, unittest.TestCase):
        return _run_test_case(test)
    if not test.__name__.startswith("Test"):
        return 0
    methods = [name for name in dir(test) if name.startswith("test")]
    for name in methods:
        _call(getattr(test(), name))
    inner = [member for member in vars(test).values() if isinstance(member, type)]
    return len(methods) + sum(map(_run_test, inner))


def _call(test: FunctionType) -> None:
    import inspect

    try:
        inspect.signature(test).bind()
    except TypeError:
        raise BrokenTestsError(f"{test.__name__} takes arguments, such as fixtures.") from None
    result = test()
    if inspect.iscoroutine(result):
        import asyncio

        result = asyncio.run(result)
    if inspect.isgenerator(result):
        raise BrokenTestsError(f"{test.__name__} is a generator.")
    if result is False:
        raise AssertionError(f"{test.__name__} returned False.")


def _run_test_case(case: Any) -> int:
    import unittest

    errors: list[BaseException] = []

    class Result(unittest.TestResult):
        def addError(self, test: Any, err: Any) -> None:  # noqa: N802
            errors.append(err[1])

        addFailure = addError  # noqa: N815

        def addSubTest(self, test: Any, subtest: Any, err: Any) -> None:  # noqa: N802
            errors.extend([err[1]] if err else [])

    result = unittest.defaultTestLoader.loadTestsFromTestCase(case).run(Result())
    if errors:
        raise errors[0]
    if result.skipped:  # The answer can cause a skip too.
        raise BrokenTestsError(f"{result.skipped[0][0]} was skipped.")
    return result.testsRun


def _describe(error: BaseException, tests: str) -> dict[str, object]:
    """The error, and the innermost statement of the tests that it came through."""
    try:
        message = f"{type(error).__name__}: {error}".removesuffix(": ")
    except BaseException:
        message = type(error).__name__
    lines = [line for file, line in _places(error) if file == _TESTS]
    if not lines:
        return {"error": _cut(message)}
    statements = [
        node
        for node in ast.walk(ast.parse(tests))
        if isinstance(node, ast.stmt) and node.lineno <= lines[-1] <= (node.end_lineno or 0)
    ]
    test = ast.get_source_segment(tests, statements[-1]) if statements else None
    return {"error": _cut(message), "line": lines[-1], "test": _cut(test or "")}


def _places(error: BaseException) -> Iterator[tuple[str, int]]:
    """The file and the line of each frame, from the outermost."""
    entry = error.__traceback__
    while entry:
        yield entry.tb_frame.f_code.co_filename, entry.tb_lineno
        entry = entry.tb_next


def _cut(text: str) -> str:
    text = text.encode(errors="replace").decode()
    return text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "…"
