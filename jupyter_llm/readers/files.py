"""Choosing a file's reader by its name."""

from contextlib import closing
from pathlib import Path

from jupyter_llm.common.reporting import reporter
from jupyter_llm.common.textfiles import check_file, read_text
from jupyter_llm.errors import LLMError, PromptError, one_line
from jupyter_llm.readers import mail, markdown, notebook, slides, tables, text, word
from jupyter_llm.readers.part import Part, joined_by_page
from jupyter_llm.readers.pdf import PdfReader
from jupyter_llm.readers.reading import Reading

_READERS = {
    ".docx": word.read,
    ".pptx": slides.read,
    ".eml": mail.read,
    ".ipynb": notebook.read,
    **dict.fromkeys([".xlsx", ".xlsm"], tables.read_excel),
    **dict.fromkeys([".csv", ".tsv"], tables.read_csv),
    **dict.fromkeys([".html", ".htm", ".xhtml"], markdown.read_html),
    **dict.fromkeys([".md", ".markdown", ".mdx", ".qmd", ".rmd"], markdown.read),
    **dict.fromkeys([".txt", ""], markdown.read_note),
}
_PAGE_NOUNS = {".pdf": "page", ".pptx": "slide", **dict.fromkeys([".xlsx", ".xlsm", ".csv", ".tsv"], "row")}
# A model reads any other kind of text best as it is.
_CONVERTED_FOR_PROMPTS = {".pdf", ".docx", ".pptx", ".xlsx", ".xlsm", ".eml", ".ipynb", ".html", ".htm", ".xhtml"}
# Most of such a file is pictures and fonts, which are not read.
_LARGEST_WITH_PICTURES = dict.fromkeys([".pdf", ".docx", ".pptx"], 500_000_000)


class FileReader:
    """Reads any number of files, and must then be closed."""

    def __init__(self) -> None:
        self._pdfs = PdfReader()

    def read(self, file: Path, reading: Reading, name: str = "") -> list[Part]:
        """The `name` tells the kind, where a link leads to a file that is called otherwise."""
        suffix = Path(name or file).suffix.lower()
        check_file(file, _LARGEST_WITH_PICTURES.get(suffix))
        if suffix == ".svg":
            raise PromptError(f"{file} is a picture, and not text.")
        try:
            parts = (self._pdfs.read if suffix == ".pdf" else _READERS.get(suffix, text.read))(file, reading)
        except LLMError as error:
            raise PromptError(str(error)) from error
        except RecursionError as error:
            raise PromptError(f"{file} is nested too deeply to read. Save it as PDF or text first.") from error
        except Exception as error:  # A damaged file can make a library raise anything.
            raise PromptError(
                f"{file} is damaged, or is no {suffix} file ({one_line(error, 100)}). Open it, and save it anew."
            ) from error
        if omissions := reading.omissions(name or str(file)):
            reporter().notice(omissions)
        return parts

    def close(self) -> None:
        self._pdfs.close()


def page_noun(name: str) -> str:
    return _PAGE_NOUNS.get(Path(name).suffix.lower(), "page")


def by_page(parts: list[Part], name: str) -> list[Part]:
    """Two sheets can each have a row of the same number, so rows are never joined."""
    return parts if page_noun(name) == "row" else joined_by_page(parts)


def text_for_prompt(file: Path) -> str:
    if file.suffix.lower() not in _CONVERTED_FOR_PROMPTS:
        return read_text(file)
    with closing(FileReader()) as reader:
        pages = by_page(reader.read(file, Reading()), file.name)
    noun = page_noun(file.name)
    return "\n\n".join(f"[{noun} {page}]\n{text}" if page and len(pages) > 1 else text for text, page, _ in pages)
