import pytest

import langchain_customeval as ce
from tests.support import experiment_of


def test_summaries_split_and_cluster_by_metadata():
    experiment = experiment_of([1] * 20 + [0] * 20, metadata=lambda n: {"Doc": n // 10})
    assert {name: one["quality"].mean for name, one in experiment.summary("doc").items()} == {
        "0": 1,
        "1": 1,
        "2": 0,
        "3": 0,
    }
    assert experiment.summary(cluster="doc")["quality"].low == pytest.approx(0.0676, abs=1e-4)
    with pytest.raises(ce.InputError, match="'Doc'"):
        experiment.summary("topic")
