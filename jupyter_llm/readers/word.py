"""A Word document, with its tables, text boxes and footnotes, and with tracked changes accepted."""

from pathlib import Path

from jupyter_llm.readers import markdown, office
from jupyter_llm.readers.markup import as_markdown
from jupyter_llm.readers.part import Part
from jupyter_llm.readers.reading import Reading

_LARGEST_XML = 30_000_000


def read(file: Path, _reading: Reading) -> list[Part]:
    office.check(file, "mammoth", _LARGEST_XML)
    import mammoth

    with file.open("rb") as stream:
        html = mammoth.convert_to_html(stream, convert_image=lambda _: [], include_embedded_style_map=False).value
    return markdown.parts(as_markdown(html))
