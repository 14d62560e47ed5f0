"""`generate`, and the verbs that are one instruction: `summarize`, `translate` and `fix_grammar`."""

from collections.abc import Mapping, Sequence
from typing import Any

from jupyter_llm.api.model import Model
from jupyter_llm.frames.column_types import ColumnType, as_cell, as_plain, type_of
from jupyter_llm.frames.inputs import RowReader, Texts
from jupyter_llm.frames.operation import Operation, RowResult
from jupyter_llm.frames.rows import cut_short, generate_rows
from jupyter_llm.prompts.messages import Message
from jupyter_llm.runtime.response import Response
from jupyter_llm.runtime.scoring import ScoringPrompt
from jupyter_llm.schemas.structured_output import json_output
from jupyter_llm.templating.row_templates import RowTemplate


class Generate(Operation):
    """`task` goes before the row's text, which is the whole prompt if the reader is a template."""

    label = "Generating"
    advice_if_too_long = ""
    reads_pictures = True

    def __init__(self, reader: RowReader, task: str, into: str, keywords: Mapping[str, Any]) -> None:
        self._task = task
        self._schema = None if keywords.get("schema") is None else json_output(keywords["schema"]).schema
        self._type: ColumnType = type_of(self._schema, self._schema) if self._schema else "string"
        super().__init__(reader, self._outputs(into), into, keywords)

    def prompt(self, texts: Texts) -> ScoringPrompt:
        text = self.reader.fill(texts) if isinstance(self.reader, RowTemplate) else texts[0]
        task = self.with_instructions(self._task)
        return ScoringPrompt([Message.of("user", f"{task}\n\n{text}" if task else text)], "")

    def process_rows(self, model: Model, rows: list[Texts]) -> list[RowResult]:
        results: dict[int, RowResult] = {}

        def receive(numbers: list[int], response: Response) -> None:
            results.update(dict.fromkeys(numbers, self._result(response)))

        generate_rows(model, rows, lambda texts: self.prompt(texts).messages, self.settings, self.label, receive)
        return [results[number] for number in range(len(rows))]

    def _outputs(self, into: str) -> list[tuple[str, ColumnType]]:
        return [(into, self._type)]

    def _result(self, response: Response) -> RowResult:
        if response.error:
            is_too_long = not response.prompt_ids and "context" in response.error
            return RowResult(None, response.error + (self.advice_if_too_long if is_too_long else ""))
        try:
            return RowResult(self._values(response), cut_short(response))
        except (ValueError, OverflowError) as misfit:
            return RowResult(None, f"The answer does not fit its column: {misfit}.")

    def _values(self, response: Response) -> Sequence[Any]:
        return [response.text if self._schema is None else as_cell(as_plain(response.value), self._type)]
