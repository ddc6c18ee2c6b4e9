import json
import pickle
import random
import re
from pathlib import Path

import pytest

import langchain_customeval as ce
from tests.support import Scripted

GUIDELINES = '{"guidelines": ["Hold shouting against it."]}'


def labelled(count=80, yes="yes", no="no"):
    """Each question has two answers. People dislike those that shout."""
    return [
        {
            "input": f"question-{n // 2}.",
            "output": "NO!" if n % 2 else "Hm.",
            "label": no if n % 2 else yes,
        }
        for n in range(count)
    ]


def learner(low=1, high=5):
    """It likes everything, until an example shows shouting at the lowest score."""

    def script(prompt):
        if "short guidelines" in prompt:
            return GUIDELINES
        has_learnt = f'"response": "NO!", "score": {low}}}' in prompt
        return json.dumps({"score": low if has_learnt and "\nNO!\n" in prompt else high})

    return Scripted(script)


def test_a_judge_that_learns_improves_and_sees_no_held_out_example():
    llm = learner()
    judge = ce.RubricEvaluator({"tone": "Is it calm?"}, llm)
    result = ce.align(judge, labelled())
    assert (result.improved, result.before, result.after) == (True, 0.5, 1.0)
    assert (result.built_from, result.held_out) == (40, 40)
    assert result.judge.invoke("NO!")["results"][0]["score"] == 0
    assert judge.invoke("NO!")["results"][0]["score"] == 1
    taught = {q for prompt in llm.prompts for q in re.findall(r'"input": "(question-\d+)', prompt)}
    aligned = [prompt for prompt in llm.prompts if "A graded example" in prompt]
    tested = {q for prompt in aligned for q in re.findall(r"\n(question-\d+)", prompt)}
    assert len(tested) == 20
    assert taught
    assert taught.isdisjoint(tested)
    assert "Hold shouting" in str(result.judge.eval_chain.first.instructions)


def test_a_random_judge_is_called_improved_at_most_one_time_in_twenty():
    chance = random.Random(0)

    def script(prompt):
        return GUIDELINES if "short guidelines" in prompt else f"Score: {chance.choice([1, 5])}"

    judge = ce.RubricEvaluator({"tone": "Is it calm?"}, Scripted(script))
    options = {"cache": False, "concurrency": 1}
    results = [ce.align(judge, labelled(48), seed=seed, **options) for seed in range(200)]
    assert sum(one.improved for one in results) <= 10
    assert all(one.judge is judge for one in results if not one.improved)


@pytest.mark.parametrize(
    ("yes", "no", "options"),
    [(1, 0, {}), ("Pass", "fail", {}), (5, 1, {}), (10, 0, {"label_scale": (0, 10)})],
)
def test_labels_are_put_on_the_judges_scale(yes, no, options):
    judge = ce.RubricEvaluator({"tone": "Is it calm?"}, Scripted("Score: 3"))
    examples = ce.align(judge, labelled(80, yes, no), **options).guidance.examples
    assert {(one["response"], one["score"]) for one in examples} <= {("NO!", 1), ("Hm.", 5)}
    assert examples


def test_labels_on_an_unclear_scale_and_too_few_are_refused():
    judge = ce.RelevanceEvaluator(learner(0, 100))
    with pytest.raises(ce.InputError, match="label_scale="):
        ce.align(judge, labelled(80, 5, 1))
    with pytest.raises(ce.InputError, match="Aligning needs 20"):
        ce.align(judge, labelled(30))
    assert ce.align(judge, labelled(80, 5, 1), label_scale=(1, 5)).improved


def test_failing_every_row_is_no_gain_and_no_key_becomes_an_example():
    key = "sk-proj-abcdefghijklmnopqrstuvwxyz123456"
    rows = [{"input": f"q{n} {key}", "output": "a", "label": n % 5 == 0} for n in range(100)]
    llm = Scripted(lambda prompt: "Score: 1" if "A graded example" in prompt else "Score: 5")
    result = ce.align(ce.RubricEvaluator("coherence", llm), rows)
    assert result.after > result.before
    assert not result.improved
    assert key not in result.guidance.text()


def test_a_saved_judge_is_the_same_judge():
    llm = learner()
    criterion = ce.Criterion("tone", "Is it calm?", needs=("input",))
    result = ce.align(ce.RubricEvaluator([criterion], llm, key="manner"), labelled())
    result.save("judges/tone.json")
    loaded = ce.load_judge("judges/tone.json", llm)
    assert (loaded.spec, loaded.feedback_keys) == (result.judge.spec, result.judge.feedback_keys)
    with pytest.raises(ce.InputError, match="llm="):
        ce.load_judge("judges/tone.json")
    Path("other.json").write_text("{}")
    with pytest.raises(ce.InputError, match="not a saved judge"):
        result.save("other.json")
    named = ce.load_judge("judges/tone.json", "gpt-4o")
    assert pickle.loads(pickle.dumps(named)).spec == named.spec


def test_calibrate_leaves_out_what_a_judge_was_built_from():
    judge = ce.RubricEvaluator({"tone": "Is it calm?"}, learner())
    first = ce.evaluate(None, labelled(), [judge])
    second = ce.evaluate(None, labelled(), [ce.align(judge, first).judge])
    assert (ce.calibrate(first).labelled, ce.calibrate(second).labelled) == (80, 40)
    both = ce.calibrate({"plain": first, "aligned": second})
    assert [(one.labelled, one.agreement) for one in both.values()] == [(40, 0.5), (40, 1.0)]
    assert "built from (40) are left out" in str(both)
    assert ce.compare(first, second).verdict == "inconclusive"
