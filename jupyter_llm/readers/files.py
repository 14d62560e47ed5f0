"""Reading a file of any kind."""

import unicodedata
from contextlib import closing
from pathlib import Path

from jupyter_llm.common.reporting import reporter
from jupyter_llm.common.textfiles import check_file, read_text
from jupyter_llm.errors import LLMError, PromptError, one_line
from jupyter_llm.readers import json_records, other_formats
from jupyter_llm.readers.kinds import kind_of
from jupyter_llm.readers.part import Part, joined_by_page
from jupyter_llm.readers.pdf import PdfReader
from jupyter_llm.readers.reading import Reading


class FileReader:
    """Reads any number of files, and must then be closed."""

    def __init__(self) -> None:
        self._pdfs = PdfReader()

    def read(self, file: Path, reading: Reading, name: str = "") -> list[Part]:
        """The `name` tells the kind, where a link leads to a file that is called otherwise."""
        name = name or str(file)
        kind, suffix = kind_of(name), Path(name).suffix.lower()
        check_file(file, kind.largest)
        other_formats.refuse(file, suffix)
        if suffix == ".svg":
            raise PromptError(f"{file} is a picture, and not text.")
        try:
            parts = kind.parts(file, reading, self._pdfs)
        except LLMError as error:
            raise PromptError(str(error)) from error
        except RecursionError as error:
            raise PromptError(f"{file} is nested too deeply to read. Save it as PDF or text first.") from error
        except Exception as error:  # A damaged file can make a library raise anything.
            raise PromptError(
                f"{file} is damaged, or is no {suffix} file ({one_line(error, 100)}). Open it, and save it anew."
            ) from error
        if omissions := reading.omissions(name):
            reporter().notice(omissions)
        return list(map(_composed, parts))

    def close(self) -> None:
        self._pdfs.close()


def by_page(parts: list[Part], name: str) -> list[Part]:
    """Two sheets can each have a row of the same number, so rows are never joined."""
    return parts if kind_of(name).page_noun == "row" else joined_by_page(parts)


def text_for_prompt(file: Path) -> str:
    kind = kind_of(file.name)
    if kind.is_plain:
        check_file(file)
        other_formats.refuse(file, file.suffix.lower())
        return json_records.unescaped(read_text(file)) if kind.page_noun == "record" else read_text(file)
    with closing(FileReader()) as reader:
        pages = by_page(reader.read(file, Reading()), file.name)
    noun = kind.page_noun
    return "\n\n".join(f"[{noun} {page}]\n{text}" if page and len(pages) > 1 else text for text, page, _ in pages)


def _composed(part: Part) -> Part:
    """macOS often saves é as e and an accent."""
    if part.text.isascii() and all(map(str.isascii, part.headings)):
        return part
    text, *headings = (unicodedata.normalize("NFC", each) for each in (part.text, *part.headings))
    return Part(text, part.page, tuple(headings))
