"""No row is lost in silence, and no small file takes all the memory."""

import gzip
from pathlib import Path

import pandas
import pytest

from langchain_customeval import InputError, load_dataset
from langchain_customeval.datasets import files


def load(name, text):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_dataset(name)


def test_a_data_row_with_usual_names_is_not_the_header():
    data = load("a.csv", "query,topic,kind\nhi,a,b\nit broke,problem,question\n")
    assert [example.input for example in data] == ["hi", "it broke"]


def test_a_text_of_several_lines_is_one_cell():
    data = load("a.csv", 'question,expected\nq,"Dear Ann\nYes, gladly.\nBest, Bo"\n')
    assert data[0].reference == "Dear Ann\nYes, gladly.\nBest, Bo"


def test_skipped_rows_are_reported(caplog):
    data = load("a.csv", "question,note\nq,\n,see above\n")
    assert (len(data), data.skipped) == (1, 1)
    assert "skipped line 3" in caplog.text


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "text,topic,kind\nhi,a,b\nx,problem,answer\ny,c,d", "Cannot tell"),
        ("a.tsv", 'question\tgold\na\t"Hello\nb\tsize 5"\n', "line 2: a double quote"),
        ("a.csv", 'question,gold\na,"Hello\nb,fine\nc,size 5"\n', "line 2: a double quote"),
        ("a.csv", "question,gold\nq,['a' ... 'z']", "cut short"),
        ("a.yaml", f"- input: &s {'x' * 200_000}\n- input: [{'*s,' * 600}]", "aliases"),
        ("a.csv.gz", "question\nq", "not a whole gzip"),
        ("a.csv.gz", gzip.compress(b"question\nq")[:-6], "not a whole gzip"),
        ("a.parquet", "question\nq", "Parquet"),
    ],
    ids=[
        "no_header",
        "tsv_quote",
        "csv_quote",
        "cut_list",
        "aliases",
        "not_gzip",
        "cut_gzip",
        "not_parquet",
    ],
)
def test_a_file_that_would_be_misread_is_refused(name, text, cause):
    with pytest.raises(InputError, match=cause):
        load(name, text)


@pytest.mark.parametrize("name", ["a.csv.gz", "a.parquet", "a.xlsx"])
@pytest.mark.parametrize("kind", [object, "category"])
def test_a_file_that_unpacks_too_far_is_refused(name, kind, monkeypatch):
    frame = pandas.DataFrame({"question": ["x" * 30_000] * 200}, dtype=kind)
    save = {"a.csv.gz": frame.to_csv, "a.parquet": frame.to_parquet, "a.xlsx": frame.to_excel}
    save[name](name, index=False)
    assert len(load_dataset(name)) == 200
    monkeypatch.setattr(files, "_ALWAYS_UNPACKED", 100_000)
    with pytest.raises(InputError, match="200 times its size"):
        load_dataset(name)
