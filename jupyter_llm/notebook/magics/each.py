"""`%%llm --each`: one prompt for every row of a table or item of a list."""

from collections.abc import Mapping
from typing import Any

from jupyter_llm.api import registry
from jupyter_llm.api.rows import error_of, generate_rows, table_settings, warnings_of
from jupyter_llm.common import interrupts
from jupyter_llm.common.escaping import as_html, small
from jupyter_llm.common.reporting import showing_progress
from jupyter_llm.common.row_results import RowResult
from jupyter_llm.common.terminal import printable
from jupyter_llm.common.texts import Texts, as_list
from jupyter_llm.errors import PromptError, SettingError
from jupyter_llm.frames.pipeline.notices import report_errors, report_warnings
from jupyter_llm.frames.pipeline.tables import table_of
from jupyter_llm.notebook.magics.ask import show_prompt
from jupyter_llm.notebook.magics.cell import CellRequest
from jupyter_llm.notebook.render.display import CellReporter
from jupyter_llm.notebook.session.background import run_in_background
from jupyter_llm.notebook.session.state import NotebookState
from jupyter_llm.pictures import marks
from jupyter_llm.pictures.picture import Picture
from jupyter_llm.runtime.response import Response
from jupyter_llm.settings.declared import SETTINGS
from jupyter_llm.settings.resolve import resolve_settings
from jupyter_llm.templating.row_templates import RowTemplate

_SHOWN = 10


def ask_each(
    state: NotebookState, text: str, flags: Mapping[str, Any], namespace: Mapping[str, Any], out: CellReporter
) -> None:
    if flags.get("literal"):
        raise SettingError("--each fills a field for each row, and --literal fills none. Leave one out.")
    request = CellRequest(state, flags)
    model = request.models[0].model
    with marks.collecting(pictures := marks.pictures_in(text)):
        template, columns = _read_rows(flags["each"], text, namespace)
    # A cell samples as cells do, and not at a table's temperature of 0.
    usual = model.info.recommended.get("temperature", SETTINGS["temperature"].default)
    settings = table_settings({"temperature": usual, **request.settings})
    run = _Run(request, settings, template, columns, out, pictures)
    if flags.get("show_prompt"):
        if not run.rows:
            raise PromptError("There are no rows, so there is no prompt to show.")
        show_prompt(out, model, template.fill(run.rows[0]), settings, f"row {run.positions[0]}: ")
    elif flags.get("background"):
        run_in_background(state, run.run, out, [model], request.withdraw)
    else:
        with registry.in_use([model]):
            run.run()


def _read_rows(given: Any, text: str, namespace: Mapping[str, Any]) -> tuple[RowTemplate, list[list[Any]]]:
    if hasattr(given, "sparkSession"):
        raise PromptError("--each would bring every row to the driver. On Spark, use df.llm.generate.")
    table = table_of(given)
    if table is None:
        items, name = as_list(given, "a table or a list for --each"), getattr(given, "name", None)
        template = RowTemplate(text, ["item", *([name] if isinstance(name, str) and name else [])], namespace)
        return template, [items] * len(template.columns)

    def values(column: Any) -> list[Any]:
        if column in table.columns:
            return table.values(column)
        return [
            _Row(zip(table.columns, row, strict=True)) for row in zip(*map(table.values, table.columns), strict=True)
        ]

    template = RowTemplate(text, dict.fromkeys([*table.columns, "item"]), namespace)
    return template, list(map(values, template.columns))


class _Row(dict[Any, Any]):
    """So that `{item.text}` works as `{item[text]}` does."""

    def __getattribute__(self, name: str) -> Any:
        # Before a dict's own names, as a column may be called items or values.
        if name in self:
            return self[name]
        if name.startswith("__"):
            return super().__getattribute__(name)
        raise AttributeError(f"there is no column named {name}")


class _Run:
    def __init__(
        self,
        request: CellRequest,
        settings: dict[str, Any],
        template: RowTemplate,
        columns: list[list[Any]],
        out: CellReporter,
        pictures: list[Picture],
    ) -> None:
        self._pictures = pictures
        self._request, self._settings, self._template, self._out = request, settings, template, out
        self._model = request.models[0].model
        self._in_force = resolve_settings(settings, self._model.info.recommended).as_dict() | {
            "seed": settings.get("seed", 0 if settings.get("reproducible") else None)
        }
        count = len(columns[0])
        self._metadata = {"jupyter_llm": request.record(self._model, self._in_force)}
        self._values: list[Any] = [None] * count
        self._problems = [RowResult()] * count
        # A response holds its whole prompt, so only those that are wanted are kept.
        self._responses: list[Response | None] = [None] * (
            count if request.flags.get("response") else min(count, _SHOWN)
        )
        self._done = self._stored = 0
        self.rows: list[Texts] = []
        self.positions: list[int] = []
        for position, cells in enumerate(zip(*columns, strict=True)):
            try:
                with marks.collecting(self._pictures):
                    self.rows.append(template.read(cells))
                self.positions.append(position)
            except PromptError as error:
                self._record(position, Response(settings=dict(self._in_force), error=str(error)))
        if count and not self.rows and (first := self._problems[0].error):
            raise PromptError(f"Not one row gives a prompt. The first: {first.message}")

    def run(self) -> None:
        flags = self._request.flags
        self._out.output.expect(self._metadata)

        def receive(numbers: list[int], response: Response) -> None:
            for number in numbers:
                self._record(self.positions[number], response)

        try:
            with showing_progress(flags.get("progress", True)):
                generate_rows(self._model, self.rows, self._template.fill, self._settings, "Answering", receive)
        finally:
            with interrupts.deferred():
                if self._done or not self._values:
                    self._request.store(response=self._responses, output=self._values)
                self._show()
        where = "the responses, which --response NAME keeps"
        report_errors(self._problems, where, flags.get("errors", "keep"))
        report_warnings(self._problems, where)

    def _record(self, position: int, response: Response) -> None:
        self._values[position] = response.value
        self._problems[position] = RowResult(None, warnings_of(response), error_of(response))
        self._done, self._stored = self._done + 1, self._stored + response.stored
        if position < len(self._responses):
            self._responses[position] = response

    def _show(self) -> None:
        count, failed = len(self._values), sum(each.error is not None for each in self._problems)
        asked = {
            position: " · ".join(texts) for position, texts in zip(self.positions, self.rows[:_SHOWN], strict=False)
        }
        rows = [
            (
                str(position),
                marks.replaced(asked.get(position, ""), "[picture]")[:200],
                response.text if response.error is None else f"Error: {response.error}",
            )
            for position, response in enumerate([] if self._request.flags.get("quiet") else self._responses[:_SHOWN])
            if response is not None
        ]
        facts = [
            self._request.models[0].name,
            f"{self._done - failed:,} of {count:,} rows",
            failed and f"{failed:,} failed",
            self._stored and f"{self._stored:,} stored",
        ]
        footer = " · ".join(
            str(fact) for fact in [*facts, 0 < len(rows) < count and f"the first {len(rows)} are shown"] if fact
        )
        cells = (
            "".join(f'<td style="text-align: left; vertical-align: top">{as_html(cell)}</td>' for cell in row)
            for row in rows
        )
        bundle = {
            "text/plain": printable(
                "\n".join([*(f"{position}  {answer}" for position, _, answer in rows), f"[{footer}]"])
            ),
            "text/html": f"<table>{''.join(f'<tr>{each}</tr>' for each in cells)}</table>{small(as_html(footer))}",
        }
        self._out.output.show(bundle, self._metadata)
