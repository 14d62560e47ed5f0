"""Which models a verb's `model=` stands for."""

from jupyter_llm.api import registry
from jupyter_llm.api.loading import find_or_load
from jupyter_llm.api.model import Model
from jupyter_llm.common.reporting import reporter
from jupyter_llm.errors import ModelError, SettingError
from jupyter_llm.labelling.vectors import DEFAULT_EMBEDDER

ModelOrName = Model | str | None
ModelsOrNames = ModelOrName | list[Model | str] | tuple[Model | str, ...]

# The fastest comes first.
_KINDS = ("embedding", "classifier", "chat", "nli", "qa")
_KINDS_FOR = {"label": ("chat", "embedding", "nli", "classifier"), "extract": ("chat", "qa", "nli")}
_SMALL_MODELS = {"embedding": DEFAULT_EMBEDDER, "nli": "minilm-nli", "qa": "roberta-qa"}
_USES = {"embedding": "topics", "nli": "claims and tone", "qa": "fields that a text lacks"}


def given_models(given: ModelsOrNames, job: str = "label") -> dict[str, Model]:
    """By their kinds. There are none for None."""
    if given is None:
        return {}
    models: dict[str, Model] = {}
    for each in given if isinstance(given, list | tuple) else [given]:
        model = registry.find(each)
        if (kind := model.info.kind) not in _KINDS_FOR[job]:
            raise ModelError(
                f"{model.info.source} is a {kind} model, which cannot {job}. "
                f"Give a chat, {_KINDS_FOR[job][1]} or NLI model, or leave out model."
            )
        if models.setdefault(kind, model) is not model:
            raise SettingError(f"model has two {kind} models. Give one of each kind.")
    if not models:
        raise SettingError("model is an empty list. Leave it out, or name a model.")
    return _in_order(models)


def default_models(kinds: list[str], embedder: ModelOrName, chat: Model | None) -> dict[str, Model]:
    """The latest small model of each of the `kinds`, which is loaded if need be, beside any chat model."""
    models, missing = {"chat": chat} if chat else {}, dict[str, ModelError]()
    for kind in kinds:
        given = embedder if kind == "embedding" else None
        try:
            models[kind] = find_or_load(given, kind, _SMALL_MODELS[kind])
        except ModelError as error:
            if given is not None:
                raise
            missing[kind] = error
    for kind, cause in missing.items():
        if not models:
            raise ModelError(f"No model is loaded, and {_SMALL_MODELS[kind]} could not be. {cause}") from cause
        names = " and ".join(each.info.source for each in models.values())
        reporter().notice(
            f"{_SMALL_MODELS[kind]} could not be loaded, so this goes on with {names}, "
            f"and is less accurate on {_USES[kind]}. {cause}"
        )
    return _in_order(models)


def _in_order(models: dict[str, Model]) -> dict[str, Model]:
    return {kind: models[kind] for kind in _KINDS if kind in models}


def current_chat() -> Model | None:
    return loaded.model if (loaded := registry.current("chat")) else None
