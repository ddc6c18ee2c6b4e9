import sqlite3

import pytest

import langchain_customeval as ce


def test_the_store_has_a_version_and_hides_from_git(client, tmp_path):
    assert (tmp_path / ".customeval/.gitignore").read_text() == "*\n"
    connection = sqlite3.connect(".customeval/store.sqlite")
    assert connection.execute("PRAGMA user_version").fetchone() == (4,)
    connection.execute("PRAGMA user_version = 5")
    with pytest.raises(ce.InputError, match="format version 5"):
        ce.LocalClient()
