import asyncio
import copy
import math
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import transformers

from langchain_customeval import PerplexityEvaluator
from langchain_customeval.evaluators.local import perplexity


def text(tokens):
    return " ".join(random.Random(0).choices("abcdefgh", k=tokens))


def own_loss(model, tokenizer, words):
    ids = tokenizer(words, return_tensors="pt").input_ids
    with torch.no_grad():
        return math.exp(copy.deepcopy(model).eval()(ids, labels=ids).loss)


def test_it_equals_the_models_own_loss(model, tokenizer):
    result = PerplexityEvaluator(model_id=model, tokenizer=tokenizer).invoke(text(16))
    assert result["score"] == pytest.approx(own_loss(model, tokenizer, text(16)), rel=1e-5)


@pytest.mark.parametrize(
    ("kind", "more"),
    [("Llama", {}), ("Gemma2", {"final_logit_softcapping": 0.5, "head_dim": 8}), ("Phi", {})],
)
def test_other_architectures_equal_their_own_loss(tokenizer, kind, more, monkeypatch):
    sizes = {
        "hidden_size": 16,
        "intermediate_size": 16,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "num_key_value_heads": 2,
    }
    config = getattr(transformers, f"{kind}Config")(
        vocab_size=31, initializer_range=0.3, **sizes, **more
    )
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(config)
    monkeypatch.setattr(perplexity, "has_bfloat16", lambda _: True)  # emulated, if need be
    for precision, error in (("exact", 1e-5), ("fast", 0.05)):
        result = PerplexityEvaluator(
            model_id=model, tokenizer=tokenizer, precision=precision
        ).batch([text(30), text(5)])[0]
        assert result["score"] == pytest.approx(own_loss(model, tokenizer, text(30)), rel=error)
    assert {parameter.dtype for parameter in model.parameters()} == {torch.float32}


@pytest.mark.parametrize("start", [None, "?"])
def test_text_with_nothing_to_predict_is_unscored(model, tokenizer, start):
    tokenizer.bos_token = start
    evaluator = PerplexityEvaluator(model_id=model, tokenizer=tokenizer)
    blank, spaces, single, signs, normal = (
        r["score"] for r in evaluator.batch(["", "  ", "a", "# % ^ &", text(8)])
    )
    assert (blank, spaces, single is None) == (None, None, start is None)
    assert 1 <= signs < math.inf
    assert normal == pytest.approx(evaluator.invoke(text(8))["score"], rel=1e-5)
    assert evaluator.metrics[0].higher_is_better is False


def test_an_overflow_is_unscored(model, tokenizer):
    with torch.no_grad():
        model.transformer.ln_f.weight *= 1e6
    assert (
        PerplexityEvaluator(model_id=model, tokenizer=tokenizer).invoke(text(8))["error"]["kind"]
        == "invalid_score"
    )


@pytest.mark.parametrize(("side", "pad"), [("left", "?"), ("right", "?"), ("right", None)])
def test_a_long_text_is_scored_whole_whatever_the_padding(model, tokenizer, side, pad):
    tokenizer.padding_side = side
    tokenizer.pad_token = pad
    evaluator = PerplexityEvaluator(model_id=model, tokenizer=tokenizer)
    lengths = [15, 16, 17, 18, 80]
    together = evaluator.batch([text(n) for n in lengths])
    assert [r["tokens"] for r in together] == [n - 1 for n in lengths]
    assert [r["score"] for r in together] == pytest.approx(
        [evaluator.invoke(text(n))["score"] for n in lengths], rel=1e-5
    )
    assert evaluator.invoke(text(79) + " z")["score"] != together[-1]["score"]


@pytest.fixture
def loads(monkeypatch):
    """The name of each model that is loaded."""
    names = []
    load = transformers.AutoModelForCausalLM.from_pretrained

    def recording_load(name, **options):
        names.append(name)
        return load(name, **options)

    monkeypatch.setattr(transformers.AutoModelForCausalLM, "from_pretrained", recording_load)
    return names


def test_a_folder_loads_once_for_many_threads(model, tokenizer, tmp_path, loads, monkeypatch):
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    evaluator = PerplexityEvaluator(model_id=tmp_path)
    assert not loads
    with ThreadPoolExecutor(8) as pool:
        found = [result["score"] for result in pool.map(evaluator.invoke, [text(9)] * 108)]
    assert found == pytest.approx([own_loss(model, tokenizer, text(9))] * 108, rel=1e-5)
    assert len(loads) == 1


def test_the_callers_model_is_left_as_it_was(model, tokenizer):
    before = repr(model), repr(tokenizer)
    evaluator = PerplexityEvaluator(model_id=model, tokenizer=tokenizer)
    assert evaluator.invoke(text(9)) == evaluator.invoke(text(9))
    assert all(module.training for module in model.modules())
    assert (repr(model), repr(tokenizer)) == before


def test_a_wrong_name_is_tried_once(loads, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    evaluator = PerplexityEvaluator(model_id="no-such-model")
    [message] = {
        result["error"]["message"]
        for result in evaluator.batch(["a b"] * 5) + evaluator.batch(["c"])
    }
    assert (message.startswith("Cannot load the model 'no-such-model'"), len(loads)) == (True, 1)


def test_the_loop_keeps_running_while_the_model_does(model, tokenizer):
    loop_ran = []

    async def main():
        loop = asyncio.get_running_loop()

        def wait_for_the_loop(*_):
            has_run = threading.Event()
            loop.call_soon_threadsafe(has_run.set)
            loop_ran.append(has_run.wait(20))

        model.transformer.register_forward_pre_hook(wait_for_the_loop)
        await PerplexityEvaluator(model_id=model, tokenizer=tokenizer).ainvoke(text(9))

    asyncio.run(main())
    assert set(loop_ran) == {True}
