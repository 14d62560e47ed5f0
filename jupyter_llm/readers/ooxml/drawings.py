"""What Word and PowerPoint both draw (DrawingML): text in shapes, tables, charts and SmartArt."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator

from jupyter_llm.readers import spans
from jupyter_llm.readers.equations import office_equation
from jupyter_llm.readers.grids import as_table, column_name
from jupyter_llm.readers.ooxml.elements import Element, in_font, is_on
from jupyter_llm.readers.reading import Reading
from jupyter_llm.readers.sheets.number_formats import format_number
from jupyter_llm.readers.typography import Run, joined, numeral

_NUMERALS = {"alphaLc": "a", "alphaUc": "A", "romanLc": "i", "romanUc": "I"}
_PUNCTUATION = {"ParenBoth": "({})", "ParenR": "{})", "Plain": "{}"}
_SYMBOL = re.compile("[\uf020-\uf0ff]+")


def graphic(data: Element, related: Callable[[str], Element], reading: Reading) -> str:
    """The text of a `graphicData` element. `related` gives the XML that a relationship's id leads to."""
    if (grid := data.find("tbl")) is not None:
        return _table(grid)
    if (link := data.find("chart")) is not None:
        text, noun = _chart(related(link.get("id"))), "chart"
    elif (link := data.find("relIds")) is not None:
        text, noun = _smart_art(related(link.get("dm"))), "diagram"
    else:
        text, noun = "", "picture" if data.find("pic") is not None else "embedded object"
    if not text:
        reading.leave_out(noun)
    return text


def shape_text(shape: Element) -> str:
    """The paragraphs below an element, each with its list number and its indent."""
    lines = []
    numbers: dict[int, tuple[tuple[str, int], int]] = {}
    for paragraph in shape.iter("p"):
        if not (text := joined(_runs(paragraph)).strip()):
            continue
        style = paragraph.find("pPr")
        level = 0 if style is None else min(int(style.get("lvl", 0)), 8)
        before = numbers.get(level)
        numbers = {outer: number for outer, number in numbers.items() if outer < level}
        if (numbering := paragraph.find("pPr/buAutoNum")) is not None:
            scheme = numbering.get("type", ""), int(numbering.get("startAt", 1))
            number = before[1] + 1 if before and before[0] == scheme else scheme[1]
            numbers[level] = scheme, number
            text = f"{_label(number, scheme[0])} {text}"
        lines.append("  " * level + text)
    return "\n".join(lines)


def _label(number: int, scheme: str) -> str:
    """A scheme has a name such as "alphaLcParenR", which gives "a)"."""
    pattern = next((pattern for ending, pattern in _PUNCTUATION.items() if scheme.endswith(ending)), "{}.")
    return pattern.format(numeral(number, _NUMERALS.get(scheme[:7], "1")))


def _runs(parent: Element) -> Iterator[Run]:
    for child in parent:
        if child.tag in ("r", "fld"):
            yield _run(child)
        elif child.tag == "br":
            yield Run("\n")
        elif child.tag == "m":
            yield Run("".join(map(office_equation, child)))
        else:
            yield from _runs(child)


def _run(run: Element) -> Run:
    text, style = run.findtext("t", ""), run.find("rPr")
    if style is None:
        return Run(text)
    fonts = {font.tag: font.get("typeface", "") for font in style}
    text = in_font(_SYMBOL.sub(lambda found: in_font(found[0], fonts.get("sym", "")), text), fonts.get("latin", ""))
    shift = float(style.get("baseline", "0").removesuffix("%"))
    return Run(text, (shift > 0) - (shift < 0), style.get("strike", "noStrike") != "noStrike")


def _table(grid: Element) -> str:
    return spans.table(
        [
            [
                spans.Cell(shape_text(cell), int(cell.get("rowSpan", 1)), int(cell.get("gridSpan", 1)))
                for cell in row.iterchildren("tc")
                if not is_on(cell.get("hMerge")) and not is_on(cell.get("vMerge"))
            ]
            for row in grid.iterchildren("tr")
        ]
    )


def _chart(space: Element) -> str:
    """Its titles, and a table of the values that it plots. Series with the same categories share a table."""
    tables: dict[tuple[tuple[int, str], ...], list[tuple[str, dict[int, str]]]] = defaultdict(list)
    for series in space.iterfind("chart/plotArea/*/ser"):
        categories = _points(series.find("cat")) or _points(series.find("xVal"))
        if values := _points(series.find("val")) or _points(series.find("yVal")):
            name = series.findtext("tx/v") or " ".join(_points(series.find("tx")).values())
            tables[tuple(categories.items())].append((name, values))
    if not tables:
        return ""
    titles = [shape_text(title) or " ".join(_points(title).values()) for title in space.iterfind(".//title/tx")]
    blocks = [f"Chart: {'; '.join(titles)}" if any(titles) else "Chart:"]
    for labels, columns in tables.items():
        names = dict(labels)
        places = sorted({place for _, values in columns for place in values})
        rows = [[names.get(place, ""), *(values.get(place, "") for _, values in columns)] for place in places]
        blocks.append(as_table([["", *(name for name, _ in columns)], *rows]))
    return "\n\n".join(blocks)


def _points(source: Element | None) -> dict[int, str]:
    """The values that the file has stored for a range of cells, by their places."""
    if source is None:
        return {}
    code = source.findtext(".//formatCode")
    levels = [
        {
            int(point.get("idx")): _shown(point.findtext("v", ""), point.get("formatCode", code))
            for point in level.iter("pt")
        }
        for level in source.findall(".//lvl") or [source]
    ]
    # An outer category, such as a year above its quarters, is stored only where it begins.
    points, current = {}, [""] * len(levels)
    for place in sorted(levels[0]):
        current = [level.get(place, before) for level, before in zip(levels, current, strict=True)]
        points[place] = column_name(current[::-1])
    return points


def _shown(stored: str, code: str | None) -> str:
    try:
        return format_number(float(stored), code) if code else stored
    except ValueError:
        return stored


def _smart_art(model: Element) -> str:
    """As the outline that its author typed."""
    texts = {point.get("modelId"): shape_text(point) for point in model.iterfind("ptLst/pt")}
    links = [link for link in model.iterfind("cxnLst/cxn") if link.get("type", "parOf") == "parOf"]
    children = defaultdict(list)
    for link in sorted(links, key=lambda link: int(link.get("srcOrd", 0))):
        children[link.get("srcId")].append(link.get("destId"))

    def outline(point: str, depth: int) -> Iterator[str]:
        if text := texts.pop(point, ""):
            yield f"{'  ' * depth}* {' '.join(text.split())}"
        for child in children.pop(point, []):
            yield from outline(child, depth + bool(text))

    return "\n".join(line for point in list(texts) for line in outline(point, 0))
