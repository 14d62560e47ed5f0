"""A notebook's cells, without their outputs, in sections that each begin at a Markdown cell's heading."""

import json
import re
from pathlib import Path

from jupyter_llm.common.textfiles import read_text
from jupyter_llm.errors import PromptError, one_line
from jupyter_llm.readers import markdown
from jupyter_llm.readers.part import Part
from jupyter_llm.readers.reading import Reading

_GAP = "\n\n"
# A question would be its own best source.
_PROMPT = re.compile(r"\A\s*%%llm\b(?s:.*)|^[ \t]*%llm\b.*", re.MULTILINE)
_QUERY = re.compile(r"(?<!\bre)\.(ask|search)\(")


def read(file: Path, reading: Reading) -> list[Part]:
    try:
        # Not nbformat, which takes seconds to import, and refuses or warns of faults in parts that are not read here.
        cells = [(cell.get("cell_type"), "".join(cell["source"])) for cell in json.loads(read_text(file))["cells"]]
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise PromptError(f"{file} is not a notebook ({one_line(error)}). Open it in Jupyter and save it.") from error
    uses_us = any("jupyter_llm" in source for _, source in cells)
    sources: list[str] = []
    headings: list[markdown.Heading] = []
    offset = 0
    for kind, source in cells:
        if kind == "markdown":
            source = markdown.prose(source, reading)
            headings += [
                each._replace(start=offset + each.start, stop=offset + each.stop) for each in markdown.headings(source)
            ]
        else:
            source = "" if uses_us and _QUERY.search(source) else _PROMPT.sub("", source)
        if source.strip():
            sources.append(source)
            offset += len(source) + len(_GAP)
    return markdown.sections(_GAP.join(sources), headings)
