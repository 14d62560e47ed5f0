"""The parameters that each endpoint honours, and the settings that they mean. Any other is refused."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from jupyter_llm.schemas.functions import Tool
from jupyter_llm.schemas.structured_output import json_output
from jupyter_llm.server import limits
from jupyter_llm.server.errors import Refusal

# None of these can change an answer.
_IGNORED = {
    *("user", "metadata", "store", "safety_identifier", "service_tier", "prediction"),
    *("prompt_cache_key", "prompt_cache_retention"),
}
# Clients send our own messages back with these. Thoughts are left out of later turns, as in a cell.
_ECHOED = {"reasoning_content", "annotations", "parsed"}
_Alternatives = Annotated[int, Field(ge=0, le=20)]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    @model_validator(mode="before")
    @classmethod
    def _without_unset(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            raise ValueError("This must be a JSON object")
        return {name: value for name, value in given.items() if value is not None and name not in _IGNORED}


class Body(_Strict):
    model: str


class _StreamOptions(_Strict):
    include_usage: bool = False
    include_obfuscation: bool = False


class _Sampling(_Strict):
    """These have the same names as our settings, which check their ranges."""

    temperature: float | None = None
    top_p: float | None = None
    top_k: int | None = None
    min_p: float | None = None
    frequency_penalty: float | None = None
    presence_penalty: float | None = None
    repeat_penalty: float | None = None
    logit_bias: dict[str, float] | None = None
    stop: str | list[str] | None = Field(None, max_length=1000)
    seed: int | None = None


class GeneratingBody(Body, _Sampling):
    n: int = Field(1, ge=1, le=limits.ANSWERS)
    stream: bool = False
    stream_options: _StreamOptions = _StreamOptions()

    def settings(self) -> dict[str, Any]:
        given = self.model_dump(include=set(_Sampling.model_fields), exclude_none=True)
        if self.seed is not None:
            given["seed"] = self.seed % 2**64  # OpenAI's may be negative.
        # No client would see a notice that old turns were dropped.
        return given | {"overflow": "error"}


class _JsonSchema(_Strict):
    name: str = ""
    description: str = ""
    content: dict[str, Any] = Field(alias="schema")
    strict: bool = True


class _ResponseFormat(_Strict):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: _JsonSchema | None = None

    def as_schema(self) -> dict[str, Any] | None:
        if (self.type == "json_schema") != (self.json_schema is not None):
            raise Refusal('A json_schema goes with the type "json_schema". Give both.', param="response_format")
        if self.json_schema is None:
            return {"type": "object"} if self.type == "json_object" else None
        return self.json_schema.content


class _Function(_Strict):
    name: str = Field(pattern=r"^[A-Za-z0-9_.-]{1,64}$")
    description: str = ""
    parameters: dict[str, Any] = {}
    strict: bool = True


class _Tool(_Strict):
    type: Literal["function"]
    function: _Function


class ChatBody(GeneratingBody):
    messages: list[dict[str, Any]] = Field(min_length=1)
    max_tokens: int | None = Field(None, ge=1)
    max_completion_tokens: int | None = Field(None, ge=1)
    logprobs: bool = False
    top_logprobs: _Alternatives = 0
    response_format: _ResponseFormat = _ResponseFormat(type="text")
    tools: list[_Tool] = Field([], max_length=128)
    tool_choice: Literal["auto", "none", "required"] | _Tool = "auto"
    parallel_tool_calls: bool = True
    """It allows several calls in one answer, and asks for none."""
    modalities: list[Literal["text"]] = []
    reasoning_effort: Literal["none"] | None = None

    @field_validator("messages")
    @classmethod
    def _as_ours(cls, messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
        for message in messages:
            if message.get("role") == "developer":
                message["role"] = "system"
            if isinstance(message.get("content"), list) and any(map(_wants_less_detail, message["content"])):
                raise ValueError('A picture is read at one size, which picture_size sets. Leave out "detail"')
        return [{key: value for key, value in each.items() if key not in _ECHOED} for each in messages]

    def settings(self) -> dict[str, Any]:
        schema = self.response_format.as_schema()
        if schema is not None and self.stop:
            raise Refusal("stop would cut the JSON that response_format asks for. Leave one out.", param="stop")
        if self.top_logprobs and not self.logprobs:
            raise Refusal("top_logprobs needs logprobs. Set that to true.", param="top_logprobs")
        limit = min(filter(None, [self.max_tokens, self.max_completion_tokens]), default=-1)
        return super().settings() | {
            "max_tokens": limit,
            "schema": schema,
            "logprobs": self.top_logprobs if self.logprobs else None,
            "think": False if self.reasoning_effort else None,
        }

    @property
    def must_call(self) -> bool:
        return self.tool_choice not in ("auto", "none")

    def offered_tools(self) -> list[Tool]:
        functions = [] if self.tool_choice == "none" else [tool.function for tool in self.tools]
        if isinstance(self.tool_choice, _Tool):
            functions = [each for each in functions if each.name == self.tool_choice.function.name]
        if self.must_call and not functions:
            raise Refusal("tool_choice asks for a tool that is not in tools. Add it.", param="tool_choice")
        tools = [Tool(each.name, each.description, each.parameters or {"properties": {}}) for each in functions]
        for tool in tools:
            tool.schema = json_output(tool.schema).schema or {}  # A bad one is refused even if it is not picked.
        return tools


def _as_texts(given: Any) -> Any:
    if isinstance(given, list) and given and isinstance(given[0], int | list):
        raise ValueError(
            "Token ids may be of another model's vocabulary, so send text. "
            "For LangChain's embeddings, set check_embedding_ctx_length=False"
        )
    return [given] if isinstance(given, str) else given


class CompletionBody(GeneratingBody):
    prompt: Annotated[list[str], BeforeValidator(_as_texts)] = Field(min_length=1)
    max_tokens: int = Field(16, ge=1)
    logprobs: _Alternatives | None = None
    best_of: Literal[1] = 1
    echo: Literal[False] = False

    def settings(self) -> dict[str, Any]:
        if self.n * len(self.prompt) > limits.ANSWERS:
            raise Refusal(f"A request may ask for {limits.ANSWERS} answers. Send fewer prompts.", param="prompt")
        return super().settings() | {"raw": True, "max_tokens": self.max_tokens, "logprobs": self.logprobs}


class EmbeddingBody(Body):
    input: Annotated[list[str], BeforeValidator(_as_texts)] = Field(min_length=1, max_length=limits.TEXTS)
    encoding_format: Literal["float", "base64"] = "float"
    dimensions: int | None = None


def _wants_less_detail(part: Any) -> bool:
    picture = part.get("image_url") if isinstance(part, dict) else None
    return isinstance(picture, dict) and picture.get("detail") == "low"
