import json

import pytest

from langchain_customeval._support.user_code import is_users_code


@pytest.mark.parametrize(
    "path",
    [
        json.__file__,
        pytest.__file__,
        "/another/environment/lib/python3.11/site-packages/library/tools.py",
        "/usr/lib/python3/dist-packages/library.py",
    ],
)
def test_a_library_is_not_the_users_code_in_any_environment(path):
    assert not is_users_code("library", path)


def test_a_library_that_was_installed_beside_the_users_code_is_told_from_it(tmp_path):
    (tmp_path / "library-1.0.dist-info").mkdir()
    (tmp_path / "library-1.0.dist-info" / "RECORD").write_text("library/tools.py,sha256=0,1\n")
    assert not is_users_code("library.tools", str(tmp_path / "library" / "tools.py"))
    assert is_users_code("app.tools", str(tmp_path / "app" / "tools.py"))


@pytest.mark.parametrize("path", ["", "<stdin>", "app.py"])
def test_code_without_a_full_path_is_the_users(path):
    assert is_users_code("__main__", path)
