"""markdownify, with our own tables, list labels and raised text."""

import re
from collections import defaultdict
from textwrap import indent
from typing import Any

from markdownify import MarkdownConverter

from jupyter_llm.readers import spans
from jupyter_llm.readers.typography import escaped, struck, subscript, superscript
from jupyter_llm.readers.web.elements import integer

_MOST_COLUMNS, _MOST_ROWS = 1000, 65534  # These are the largest spans in HTML.
# A soft hyphen or a space of no width would split a word for the search.
_UNSEEN = str.maketrans("\xa0", " ", "\xad\u034f\u200b\ufeff")


class Converter(MarkdownConverter):
    def __init__(self) -> None:
        # To wrap at no width makes a line end in the source a space, as in a browser.
        super().__init__(heading_style="atx", wrap=True, wrap_width=None)
        self._cells: dict[int, list[spans.Cell]] = defaultdict(list)
        self._rows: dict[int, list[list[spans.Cell]]] = defaultdict(list)

    def escape(self, text: str, parent_tags: set[str]) -> str:
        text = text.translate(_UNSEEN)
        return text if "_inline" in parent_tags else escaped(text)

    def process_tag(self, node: Any, parent_tags: set[str] | None = None) -> str:
        is_cell, is_header = node.name in ("td", "th"), node.name == "th"
        if is_cell:  # Under its own name, its paragraphs and headings would be run together.
            node.name = "div"
        text: str = super().process_tag(node, parent_tags)  # type: ignore[misc]  # The stubs lack it.
        is_struck = node.has_attr("data-struck") or (is_cell and node.parent.has_attr("data-struck"))
        if is_struck and node.name not in ("s", "li"):
            text = struck(text)
        if not is_cell or (table := node.find_parent("table")) is None:
            return text
        rows = min(integer(node.get("rowspan"), 1) or _MOST_ROWS, _MOST_ROWS)
        columns = min(integer(node.get("colspan"), 1), _MOST_COLUMNS)
        is_header = is_header or node.parent.parent.name == "thead"
        self._cells[id(table)].append(spans.Cell(text.strip(), max(rows, 1), max(columns, 1), is_header))
        return ""

    def convert_tr(self, el: Any, text: str, parent_tags: set[str]) -> str:
        self._end_row(el.find_parent("table"))
        return text

    def convert_table(self, el: Any, text: str, parent_tags: set[str]) -> str:
        """The `text` is what stands in no cell, such as the caption."""
        if self._cells[id(el)]:
            self._end_row(el)
        blocks = [text.strip(), spans.table(self._rows.pop(id(el), []))]
        return "\n\n{}\n\n".format("\n\n".join(filter(None, blocks)))

    def convert_li(self, el: Any, text: str, parent_tags: set[str]) -> str:
        label = el.get("data-label", "*") + " "
        text = struck(text.strip()) if el.has_attr("data-struck") else text.strip()
        if re.match("#+ ", text):  # An item that opens with a heading is a section.
            return f"\n\n{text if label == '* ' else text.replace(' ', f' {label}', 1)}\n\n"
        return f"{label}{indent(text, ' ' * len(label)).lstrip()}\n" if text else ""

    def convert_br(self, el: Any, text: str, parent_tags: set[str]) -> str:
        return (" " if "_inline" in parent_tags else "\n") + text

    def convert_sup(self, el: Any, text: str, parent_tags: set[str]) -> str:
        return superscript(text)

    def convert_sub(self, el: Any, text: str, parent_tags: set[str]) -> str:
        return subscript(text)

    def _end_row(self, table: Any) -> None:
        self._rows[id(table)].append(self._cells.pop(id(table), []))
