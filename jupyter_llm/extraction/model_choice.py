"""Which models read a schema's fields."""

from jupyter_llm.api.model import Model
from jupyter_llm.errors import ModelError
from jupyter_llm.extraction.fields import Field
from jupyter_llm.labelling.model_choice import ModelsOrNames, current_chat, default_models, given_models

_KINDS = ("chat", "qa", "nli")


def models_for(given: ModelsOrNames, grounded: list[Field], chat_needed_for: str | None) -> dict[str, Model]:
    """By their kinds, with any chat model first. `grounded` are the fields that must stand in the text."""
    plain = [field.name for field in grounded if not field.is_judged and field.kind != "compound"]
    useful = ["qa"] * bool(plain) + ["nli"] * any(field.is_judged for field in grounded)
    compound = next(
        (f"{field.name}, which is a list or nested" for field in grounded if field.kind == "compound"), None
    )
    models = given_models(given, "extract")
    chat = models.get("chat") if models else current_chat()
    if chat is None and (cause := chat_needed_for or compound):
        advice = "Add one to model=." if models else "Load one, as with %llm_load smollm2-360m."
        raise ModelError(f"extract needs a chat model for {cause}. {advice}")
    models = models or default_models(useful, None, chat)
    if plain and not models.keys() & {"chat", "qa"}:
        raise ModelError(f"An NLI model cannot find {plain[0]}. Give or load roberta-qa or a chat model too.")
    return {kind: models[kind] for kind in _KINDS if kind in models and (kind in ("chat", *useful) or len(models) == 1)}
