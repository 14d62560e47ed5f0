"""A saved web page, without its menus and its footer."""

from pathlib import Path

from jupyter_llm.readers import markdown, markup
from jupyter_llm.readers.charsets import decoded
from jupyter_llm.readers.part import Part
from jupyter_llm.readers.reading import Reading
from jupyter_llm.readers.text import plain_text

_LONGEST_HEAD = 4096


def read(file: Path, reading: Reading) -> list[Part]:
    page = markup.parse(_source(file, reading.encoding))
    title = " ".join(page.xpath("string(//title[not(ancestor::svg)])").split())
    return markdown.parts(markup.page_as_markdown(page, reading, is_website=True), title)


def _source(file: Path, encoding: str | None) -> str:
    from bs4.dammit import EncodingDetector

    data = file.read_bytes()
    charset = EncodingDetector.find_declared_encoding(data[:_LONGEST_HEAD], is_html=True, search_entire_document=True)
    # A page whose declaration can be read as ASCII is not in UTF-16, whatever it says.
    if encoding or not charset or charset.startswith(("utf-16", "unicode")):
        return plain_text(file, encoding)
    return decoded(data, charset, str(file), None)
