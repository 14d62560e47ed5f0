"""The kinds of file, by their names."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from jupyter_llm.pictures.picture import is_picture
from jupyter_llm.readers import json_records, mail, markdown, mbox, notebook, slides, tables, text, webpage, word
from jupyter_llm.readers.part import Part
from jupyter_llm.readers.pdf import PdfReader
from jupyter_llm.readers.reading import Reading

# Most of such a file is pictures and fonts.
_WITH_PICTURES = 500_000_000
_LARGEST_MAILBOX = 2_000_000_000


class Kind(NamedTuple):
    read: Callable[..., list[Part]]
    page_noun: str = "page"
    largest: int | None = None
    """In bytes, if it is not the limit of any text file."""
    is_plain: bool = False
    """Whether a prompt takes the file's text as it is, which a model reads best."""
    needs_process: bool = False
    """Whether `read` is a method of `PdfReader`."""

    def parts(self, file: Path, reading: Reading, pdfs: PdfReader) -> list[Part]:
        return self.read(pdfs, file, reading) if self.needs_process else self.read(file, reading)


OTHER_TEXT = Kind(text.read, is_plain=True)
_PICTURE = Kind(PdfReader.read_picture, largest=_WITH_PICTURES, needs_process=True)
_SUFFIXES = {
    ".pdf": Kind(PdfReader.read, largest=_WITH_PICTURES, needs_process=True),
    ".docx .docm .dotx": Kind(word.read, largest=_WITH_PICTURES),
    ".pptx .pptm": Kind(slides.read, "slide", _WITH_PICTURES),
    ".xlsx .xlsm .xltx .xlsb .xls .ods": Kind(tables.read_excel, "row"),
    ".csv .tsv": Kind(tables.read_csv, "row", tables.LARGEST_CSV, is_plain=True),
    ".html .htm .xhtml": Kind(webpage.read),
    ".eml": Kind(mail.read),
    ".mbox": Kind(mbox.read, "message", _LARGEST_MAILBOX),
    ".ipynb": Kind(notebook.read),
    ".json": Kind(json_records.read, "record", is_plain=True),
    ".jsonl .ndjson": Kind(json_records.read_lines, "record", is_plain=True),
    ".md .markdown .mdx .qmd .rmd": Kind(markdown.read, is_plain=True),
    ".txt": Kind(markdown.read_note, is_plain=True),
}
_KINDS = {suffix: kind for suffixes, kind in _SUFFIXES.items() for suffix in suffixes.split()}


def kind_of(name: str) -> Kind:
    path = Path(name)
    # Apple Mail exports a folder with a file that is called just this.
    suffix = ".mbox" if path.name == "mbox" else path.suffix.lower() or ".txt"
    return _KINDS.get(suffix) or (_PICTURE if is_picture(path) else OTHER_TEXT)
