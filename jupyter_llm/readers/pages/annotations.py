"""What is filled in or written on a PDF page: form fields, and text boxes."""

from collections.abc import Callable, Iterator
from ctypes import POINTER, c_ushort, cast, create_string_buffer
from typing import Any

import pypdfium2.raw as pdfium

from jupyter_llm.readers.pages.geometry import Box, Frame, Word, overlap
from jupyter_llm.readers.reading import READ_HIDDEN, Reading
from jupyter_llm.readers.typography import check_box

_BOXES = (pdfium.FPDF_FORMFIELD_CHECKBOX, pdfium.FPDF_FORMFIELD_RADIOBUTTON)
_CHOICES = (pdfium.FPDF_FORMFIELD_COMBOBOX, pdfium.FPDF_FORMFIELD_LISTBOX)
_NOT_SHOWN = pdfium.FPDF_ANNOT_FLAG_HIDDEN | pdfium.FPDF_ANNOT_FLAG_NOVIEW
_NO_COMMENTS = (pdfium.FPDF_ANNOT_LINK, pdfium.FPDF_ANNOT_POPUP, pdfium.FPDF_ANNOT_WIDGET)
_SIZE = 10


def with_annotations(words: list[Word], page: Any, frame: Frame, reading: Reading) -> list[Word]:
    """Each value is put in the order of reading beside its label. One that has no label gets its field's name."""
    added = []
    for text, name, box in sorted(_annotations(page, frame, reading), key=lambda each: each[2].left):
        baseline = min((box.top + box.bottom) / 2, box.top + _SIZE) + 0.3 * _SIZE
        value = Word(text, box.left, min(box.right, box.left + len(text) * _SIZE / 2), baseline, _SIZE)
        if not _place_by_label(value, box, words) and name:
            value.text = f"{name.rstrip(': ')}: {text}"
        added.append(value)
    return sorted([*words, *added], key=lambda word: (word.order, word.baseline, word.left))


def _annotations(page: Any, frame: Frame, reading: Reading) -> Iterator[tuple[str, str, Box]]:
    for index in range(pdfium.FPDFPage_GetAnnotCount(page)):
        annotation, edges = pdfium.FPDFPage_GetAnnot(page, index), pdfium.FS_RECTF()
        kind, name = pdfium.FPDFAnnot_GetSubtype(annotation), ""
        text = _text(pdfium.FPDFAnnot_GetStringValue, annotation, b"Contents")
        if kind == pdfium.FPDF_ANNOT_WIDGET:
            text, name = _field(page.formenv, annotation)
        elif kind != pdfium.FPDF_ANNOT_FREETEXT:
            if kind == pdfium.FPDF_ANNOT_FILEATTACHMENT:
                reading.leave_out("attachment")
            elif text and kind not in _NO_COMMENTS:
                reading.leave_out("comment")
            text = ""
        pdfium.FPDFAnnot_GetRect(annotation, edges)
        box = frame.box(edges.left, edges.bottom, edges.right, edges.top)
        is_shown = box.within(frame.page).area and not pdfium.FPDFAnnot_GetFlags(annotation) & _NOT_SHOWN
        pdfium.FPDFPage_CloseAnnot(annotation)
        if text and (is_shown or reading.hidden):
            yield text, name, box
        elif text:
            reading.leave_out("hidden field", advice=READ_HIDDEN)


def _field(form: Any, widget: Any) -> tuple[str, str]:
    """What a field shows, and its name."""
    kind = pdfium.FPDFAnnot_GetFormFieldType(form, widget)
    if kind < 0:  # Merging files often loses the list of fields, and viewers still show them.
        value, name, state = (_text(pdfium.FPDFAnnot_GetStringValue, widget, key) for key in (b"V", b"T", b"AS"))
        return check_box(state != "Off") if state else value, name
    name = _text(pdfium.FPDFAnnot_GetFormFieldAlternateName, form, widget)
    name = name or _text(pdfium.FPDFAnnot_GetFormFieldName, form, widget)
    if kind in _BOXES:
        state = _text(pdfium.FPDFAnnot_GetStringValue, widget, b"AS")
        value = _text(pdfium.FPDFAnnot_GetStringValue, widget, b"V")
        is_ticked = (state or value) not in ("", "Off") or (not state and pdfium.FPDFAnnot_IsChecked(form, widget))
        return check_box(bool(is_ticked)), name
    if kind in _CHOICES:
        options = range(pdfium.FPDFAnnot_GetOptionCount(form, widget))
        if chosen := [option for option in options if pdfium.FPDFAnnot_IsOptionSelected(form, widget, option)]:
            return ", ".join(_text(pdfium.FPDFAnnot_GetOptionLabel, form, widget, each) for each in chosen), name
    elif pdfium.FPDFAnnot_GetFormFieldFlags(form, widget) & pdfium.FPDF_FORMFLAG_TEXT_PASSWORD:
        return "", name
    return _text(pdfium.FPDFAnnot_GetFormFieldValue, form, widget), name


def _place_by_label(value: Word, box: Box, words: list[Word]) -> bool:
    """A label is on the value's left, or just above it. A check box's may also be on its right."""
    beside = [word for word in words if abs(word.middle[1] - value.middle[1]) < 0.8 * _SIZE and not word.is_turned]
    before = max((word for word in beside if word.left < box.left + 2), key=lambda word: word.left, default=None)
    after = min((word for word in beside if word.left >= box.left + 2), key=lambda word: word.left, default=None)
    higher = [word for word in words if word.baseline < value.middle[1]]
    over = [word for word in higher if overlap((word.left, word.right), (box.left, box.right)) > 0]
    above = max(over, key=lambda word: (round(word.baseline), word.left), default=None)
    if above and box.top - above.baseline > 1.5 * _SIZE:
        above = None
    to_before = box.left - before.right if before else float("inf")
    if (
        after
        and value.text in (check_box(True), check_box(False))
        and after.left - box.right < min(to_before, 3 * _SIZE)
    ):
        value.order, value.baseline, value.size = after.order - 0.25, after.baseline, after.size
    elif before and (not above or to_before < 2 * _SIZE or before.text.endswith((":", "?"))):
        value.order, value.baseline, value.size = before.order + 0.5, before.baseline, before.size
    elif above:
        value.order = above.order + 0.5
    else:
        last = max(higher, key=lambda word: (round(word.baseline), word.left), default=None)
        value.order = last.order + 0.75 if last else -1
        return False
    return True


def _text(getter: Callable[..., int], *arguments: Any) -> str:
    buffer = create_string_buffer(size := getter(*arguments, None, 0))
    getter(*arguments, cast(buffer, POINTER(c_ushort)), size)
    return " ".join(buffer.raw[:-2].decode("utf-16-le", "replace").split())
