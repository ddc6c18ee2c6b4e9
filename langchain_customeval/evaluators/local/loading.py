"""Loading a Hugging Face model once, on first use."""

import copy
import os
import threading
import weakref
from collections.abc import Hashable
from typing import Any, Literal, Protocol, Unpack, get_args

from langchain_customeval._support.extras import require
from langchain_customeval.core.evaluator import Evaluator
from langchain_customeval.core.options import Options
from langchain_customeval.evaluators.language import not_english
from langchain_customeval.evaluators.local.inference import LoadedModel
from langchain_customeval.failures import ErrorKind, EvaluationError, InputError


class PretrainedModel(Protocol):
    """A transformers model that is already loaded."""

    name_or_path: str


class PretrainedTokenizer(Protocol):
    """A transformers tokenizer that is already loaded."""

    name_or_path: str


ModelSource = str | os.PathLike[str] | PretrainedModel
"""A model's name on the Hub, its folder, or the model itself."""
TokenizerSource = str | os.PathLike[str] | PretrainedTokenizer
Precision = Literal["exact", "fast"]

_ALIASES = {"gpt-2": "gpt2"}
_LOADING_OPTIONS = ("tokenizer", "device", "precision")


class ModelOptions(Options, total=False):
    """`Options`, and how to load the model.

    Attributes:
        tokenizer: By default, the one that the model was saved with.
        device: By default, a GPU if there is one. A model that is already loaded stays put.
        precision: "fast" computes in bfloat16 where the hardware has it, at a small error.

    Example:
        >>> options: ModelOptions = {"device": "cpu", "precision": "fast"}
    """

    tokenizer: TokenizerSource | None
    device: str | None
    precision: Precision


def check_precision(precision: Precision) -> None:
    if precision not in get_args(Precision):
        raise InputError(f"precision must be 'exact' or 'fast', not {precision!r}.")


def has_bfloat16(device: Any) -> bool:
    """Hardware without it emulates it, many times more slowly than it computes in float32."""
    torch = require("torch", "local")
    if device.type == "cpu":
        capabilities = torch.cpu.get_capabilities()
        return any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))
    return device.type != "cuda" or bool(torch.cuda.is_bf16_supported(including_emulation=False))


_shared: weakref.WeakValueDictionary[Hashable, LoadedModel] = weakref.WeakValueDictionary()
_loading = threading.Lock()  # transformers changes process-wide settings while it loads


class LocalModel:
    """A model that loads on first use. Evaluators that name the same one share it."""

    def __init__(
        self,
        source: ModelSource,
        auto_class: str,
        tokenizer: TokenizerSource | None = None,
        device: str | None = None,
        precision: Precision = "exact",
    ) -> None:
        check_precision(precision)
        if isinstance(source, str | os.PathLike):
            source = _ALIASES.get(os.fspath(source), os.path.expanduser(source))
        self.name = source if isinstance(source, str) else getattr(source, "name_or_path", "")
        self._source = source
        self._auto_class = auto_class
        self._tokenizer = tokenizer
        self._device = device
        self._precision = precision
        self._loaded: LoadedModel | None = None
        self._failure: str | None = None

    def __getstate__(self) -> dict[str, Any]:
        # A copy loads the model for itself.
        return {**vars(self), "_loaded": None, "_failure": None}

    def load(self) -> LoadedModel:
        """The model and its tokenizer.

        Raises:
            EvaluationError: If they cannot be loaded.
        """
        with _loading:
            if self._loaded is None and self._failure is None:
                try:
                    self._loaded = self._load_or_share()
                except Exception as error:  # remembered, or every row would try again
                    cause = str(error).strip().partition("\n")[0]
                    self._failure = f"Cannot load the model {self.name!r}. {cause}"
        if self._loaded is None:
            raise EvaluationError(ErrorKind.MODEL_UNAVAILABLE, str(self._failure))
        return self._loaded

    def _load_or_share(self) -> LoadedModel:
        by_name = isinstance(self._source, str)
        is_shareable = by_name and self._tokenizer is None
        key = (self.name, self._auto_class, self._device, self._precision)
        if is_shareable and (shared := _shared.get(key)):
            return shared
        loaded = LoadedModel(self._load_model(), self._load_tokenizer(), may_be_changed=by_name)
        if is_shareable:
            _shared[key] = loaded
        return loaded

    def _load_model(self) -> Any:
        torch = require("torch", "local")
        model: Any = self._source
        if isinstance(self._source, str):
            accelerator = torch.accelerator.current_accelerator
            device = self._device or accelerator(check_available=True) or "cpu"
            auto_class = getattr(require("transformers", "local"), self._auto_class)
            # Half precision makes values depend on the batch, so it is not the default.
            model = auto_class.from_pretrained(self._source, dtype=torch.float32)
            model = model.to(device).eval().requires_grad_(False)
        if self._precision == "fast" and has_bfloat16(model.device):
            if model is self._source:  # The caller's model is left as it was.
                model = copy.deepcopy(model)
            model = model.to(torch.bfloat16)
        return model

    def _load_tokenizer(self) -> Any:
        source = self._tokenizer
        if source is not None and not isinstance(source, str | os.PathLike):
            return copy.deepcopy(source)  # Encoding changes its truncation and padding.
        if not (source or self.name):
            raise ValueError("It was not loaded by name, so pass its tokenizer= too.")
        return require("transformers", "local").AutoTokenizer.from_pretrained(source or self.name)


def split_options(options: ModelOptions) -> tuple[dict[str, Any], dict[str, Any]]:
    """The options for loading the model, and those that every evaluator takes."""
    loading = {name: value for name, value in options.items() if name in _LOADING_OPTIONS}
    others = {name: value for name, value in options.items() if name not in _LOADING_OPTIONS}
    return loading, others


class LocalEvaluator(Evaluator):
    """An evaluator on one local model.

    Attributes:
        english_model: The name of a model that is known to read only English.
        other_languages: What to tell someone who gives that model another language.
    """

    english_model: str | None = None
    other_languages = "Pass a multilingual model as model_id=."

    def __init__(
        self, source: ModelSource, auto_class: str, **options: Unpack[ModelOptions]
    ) -> None:
        loading, others = split_options(options)
        self.local = LocalModel(source, auto_class, **loading)
        super().__init__(**others)

    def _unreadable(self, *texts: str) -> EvaluationError | None:
        """The error for a row that has a text in a language which the model does not read."""
        if self.local.name != self.english_model:
            return None
        return not_english(texts, self.local.name, self.other_languages)

    def _settings(self) -> dict[str, Any]:
        return {**self._constructor_args, "model_id": self.local.name}
