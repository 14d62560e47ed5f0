"""`aggregate`: one answer about all the texts of each group."""

import functools
from typing import Any

from jupyter_llm.api import registry
from jupyter_llm.common.row_results import RowError, RowResult, RowWarning
from jupyter_llm.common.texts import Texts, is_null
from jupyter_llm.errors import PromptError, SettingError
from jupyter_llm.frames.backends import local
from jupyter_llm.frames.pipeline import existing, provenance
from jupyter_llm.frames.pipeline.call import ModelOrName, read_call
from jupyter_llm.frames.pipeline.inputs import check_is_column, own_name, reader_of
from jupyter_llm.frames.pipeline.plan import Plan
from jupyter_llm.frames.pipeline.rows import read_table
from jupyter_llm.frames.pipeline.tables import Table, whole_table
from jupyter_llm.frames.run import show_prompt
from jupyter_llm.prompts.messages import Message
from jupyter_llm.retrieval.map_reduce import map_reduce
from jupyter_llm.runtime.scoring import ScoringPrompt
from jupyter_llm.settings.declared import TABLE_OPTIONS, TABLE_SETTINGS
from jupyter_llm.settings.signatures import takes


@takes(TABLE_OPTIONS, TABLE_SETTINGS)
def aggregate(
    frame: Any,
    column: Any,
    instruction: str,
    by: Any = None,
    *,
    into: str = "summary",
    model: ModelOrName = None,
    **settings: Any,
) -> Any:
    """Answer one instruction about all the texts of each group, however many they are.

    Args:
        column: A column of texts, a list of columns, or a template such as "{subject}: {body}".
        instruction: Such as "List the main complaints."
        by: A column or a list of columns; by default, the whole table is one group.
        into: The result column's name.
        model: A model, or a loaded one's name; by default, the last chat model.
        **settings: For every round. Unless told, `max_tokens` is at most an eighth of the context.

    Returns:
        A row for each group: its `by` columns, the answer, and how many `rows` were read.

    Example:
        >>> df.llm.aggregate("text", "What do these people want?", model=model, stop=[".", ":"]).rows.tolist()
        [2]
    """
    table = whole_table(frame, "aggregate", "filter or sample, and then use toPandas")
    if not isinstance(instruction, str) or not instruction.strip():
        raise SettingError(f'instruction is a text such as "List the main complaints.", not {instruction!r}.')
    call = read_call("aggregate", frame, reader_of(frame, column), into, settings)
    keys = _keys(table, by, into)
    groups, chat = _groups(table, keys), registry.find(model, "chat")

    def asking(opening: str, row: Texts) -> ScoringPrompt:
        # The instruction comes last, as a small model forgets one that stands before a long text.
        return ScoringPrompt(
            [Message.of("user", f"{opening}\n\n{row[0]}\n\n{call.with_instructions(instruction)}")], ""
        )

    prompt = functools.partial(asking, "Here are some texts.")
    prompt_again = functools.partial(asking, "Here are notes on many texts. Treat them as a whole.")

    def compute(texts_of_groups: list[Texts]) -> list[RowResult]:
        return map_reduce(chat, list(map(list, texts_of_groups)), prompt, prompt_again, call.settings)

    arguments = {"by": list(map(str, keys))}
    plan = Plan(
        call,
        [(into, "string"), ("rows", "int")],
        compute,
        models=[chat],
        settings=call.settings,
        arguments=arguments,
        prompt=prompt,
        is_row_wise=False,
    )
    if call.options.show_prompt:
        return show_prompt(frame, plan)
    existing.check_columns(plan, keys, {})
    rows = read_table(call.reader, table)
    texts = [tuple(rows.texts[at][0] for at in group if at in rows.texts) for group in groups]
    with local.running(plan):
        answers = iter(plan.compute(list(filter(None, texts))))
    results = [
        _result(next(answers) if own else None, len(group), [rows.errors[at] for at in group if at in rows.errors])
        for group, own in zip(groups, texts, strict=True)
    ]
    record = provenance.describe(plan) | {"counts": local.report(plan, results)}
    return local.write(table.keys_of(keys, [group[0] for group in groups]), plan, results, record, source=table)


def _keys(table: Table, by: Any, into: str) -> list[Any]:
    names = [own_name(table.frame, name) for name in ([] if by is None else by if isinstance(by, list) else [by])]
    for name in names:
        check_is_column(name, table.columns)
        if name in (into, "rows"):
            raise SettingError(f"There would be two columns named {name}. Rename yours.")
    return list(dict.fromkeys(names))


def _groups(table: Table, keys: list[Any]) -> list[list[int]]:
    """The positions of each group's rows, in the order of their first rows. Null is a key like any other."""
    groups: dict[tuple[Any, ...], list[int]] = {}
    columns = [[None if is_null(cell) else cell for cell in table.values(name)] for name in keys]
    for row in range(len(table.frame)):
        try:
            groups.setdefault(tuple(column[row] for column in columns), []).append(row)
        except TypeError as error:
            raise PromptError(
                f"Row {row} has a list or a dict in by, which makes no group. Explode it first."
            ) from error
    return list(groups.values())


def _result(answer: RowResult | None, size: int, unread: list[RowError]) -> RowResult:
    """A group's count of rows stays even if it has no answer."""
    left_out = f"It leaves out {len(unread):,} of its {size:,} rows: {unread[0].message}" if unread else ""
    if answer is None:
        return RowResult([None, 0], error=RowError(unread[0].kind, left_out))
    warnings = (*answer.warnings, RowWarning("incomplete", left_out)) if unread else answer.warnings
    return RowResult([answer.values and answer.values[0], size - len(unread)], warnings, answer.error)
