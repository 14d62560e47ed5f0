"""What stands inside a paragraph of Word: runs of text, fields, equations, drawings and the marks of notes."""

from collections.abc import Callable, Iterator

from jupyter_llm.readers.colours import Colour
from jupyter_llm.readers.equations import office_equation
from jupyter_llm.readers.ooxml.elements import Element, in_font, is_on, value
from jupyter_llm.readers.ooxml.word_styles import Settings, Styles
from jupyter_llm.readers.ooxml.word_visibility import is_invisible
from jupyter_llm.readers.reading import READ_HIDDEN, Reading
from jupyter_llm.readers.typography import SHIFTS, Run, check_box

_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_REFERENCES = ("footnoteReference", "endnoteReference", "commentReference")
_DRAWINGS = ("drawing", "pict", "object")


class RunReader:
    """`mark_of` gives the mark for a reference to a note, and `set_aside` takes a drawing."""

    def __init__(
        self,
        styles: Styles,
        paper: Colour | None,
        reading: Reading,
        mark_of: Callable[[Element], str],
        set_aside: Callable[[Element], None],
    ) -> None:
        self._styles, self._reading, self._mark_of, self._set_aside = styles, reading, mark_of, set_aside
        self._paper = paper
        # For each field that has begun, whether its instruction is being read rather than its result.
        self._fields: list[bool] = []
        self._was_hidden = False

    def runs(self, parent: Element, paragraph: Settings) -> Iterator[Run]:
        for child in parent:
            if child.tag == "r":
                yield from self._run(child, self._styles.of_run(child.find("rPr"), paragraph))
            elif child.tag in ("oMath", "oMathPara"):
                yield from self._equation(child, paragraph)
            elif child.tag in ("del", "moveFrom"):
                if self._reading.hidden:
                    yield from (run._replace(struck=True) for run in self.runs(child, paragraph))
                elif child.tag == "del":  # Moved text is read where it went.
                    self._reading.leave_out("tracked deletion", advice=READ_HIDDEN)
            elif not child.tag.endswith("Pr"):
                yield from self.runs(child, paragraph)

    def end_paragraph(self) -> None:
        """A field that is never closed must not swallow the rest of the document."""
        self._fields.clear()

    def is_hidden(self, style: Settings) -> bool:
        return is_on(style.get("vanish")) and not self._reading.hidden

    def _equation(self, equation: Element, paragraph: Settings) -> Iterator[Run]:
        if self.is_hidden(self._styles.of_run(equation.find(".//r/rPr[vanish]"), paragraph)):
            self._reading.leave_out("hidden text", advice=READ_HIDDEN)
        else:
            before = equation.getprevious()
            yield Run(" " * (before is not None and before.tag == "oMath") + office_equation(equation))

    def _run(self, run: Element, style: Settings) -> Iterator[Run]:
        is_hidden = self.is_hidden(style)
        for child in run:
            if child.tag == "fldChar":
                text = self._field(child)
                yield Run("" if is_hidden else text)
            elif child.tag in ("rPr", "instrText", "lastRenderedPageBreak") or (self._fields and self._fields[-1]):
                continue
            elif is_hidden or self._is_invisible(child, style):
                if not is_hidden and not self._was_hidden:  # Invisible letters still part the words around them.
                    yield Run(" ")
                # Neighbouring runs count as one, and the hidden marks of comments as none.
                if not self._was_hidden and child.tag != "commentReference":
                    self._reading.leave_out("hidden text", advice=READ_HIDDEN)
                    self._was_hidden = True
            else:
                self._was_hidden = False
                yield from self._content(child, style)

    def _is_invisible(self, child: Element, style: Settings) -> bool:
        has_letters = child.tag == "t" and bool((child.text or "").strip())
        return has_letters and not self._reading.hidden and is_invisible(child, style, self._styles, self._paper)

    def _content(self, child: Element, style: Settings) -> Iterator[Run]:
        if child.tag in _REFERENCES:
            yield Run(self._mark_of(child))
        elif child.tag in _DRAWINGS:
            self._set_aside(child)
        elif child.tag == "ruby":
            yield from self.runs(child.find("rubyBase"), style)
            yield from (Run("("), *self.runs(child.find("rt"), style), Run(")"))
        elif len(child):
            yield from self._run(child, style)
        else:
            is_struck = is_on(style.get("strike")) or is_on(style.get("dstrike"))
            yield Run(_letters(child, style), SHIFTS.get(style.get("vertAlign", ""), 0), is_struck)

    def _field(self, mark: Element) -> str:
        """Follow a field's begin, separator and end. A check box or a drop-down list has its value at the begin."""
        kind = mark.get("fldCharType")
        if kind == "begin":
            self._fields.append(True)
            return _form_value(mark)
        if self._fields:
            self._fields.pop()
            if kind == "separate":  # A field inside another's instruction shows nothing.
                self._fields.append(bool(self._fields) and self._fields[-1])
        return ""


def _letters(child: Element, style: Settings) -> str:
    if child.tag in ("t", "delText"):
        return in_font(child.text or "", style.get("font", ""))
    if child.tag == "sym":
        return in_font(chr(int(child.get("char", "20"), 16)), child.get("font", ""))
    return _CHARACTERS.get(child.tag, "")


def _form_value(begin: Element) -> str:
    if (box := begin.find("ffData/checkBox")) is not None:
        return check_box(is_on(value(box, "checked", value(box, "default"))))
    if (menu := begin.find("ffData/ddList")) is not None:
        chosen = int(value(menu, "result", value(menu, "default", "0")))
        return "".join(entry.get("val", "") for entry in menu.findall("listEntry")[chosen : chosen + 1])
    return ""
