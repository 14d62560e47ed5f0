"""How many characters OCR gets right, on clean pages at 200 dpi that are level or slightly turned."""

import argparse
import random
import tempfile
import time
import warnings
from pathlib import Path

import matplotlib
import pandas as pd
from figures import machine_line, table
from PIL import Image, ImageDraw, ImageFont
from rapidfuzz.distance import Levenshtein

import jupyter_llm

DPI = 200
# Matplotlib ships these, so every machine has them.
FONTS = [
    "DejaVuSans.ttf",
    "DejaVuSerif.ttf",
    "DejaVuSansMono.ttf",
    "STIXGeneral.ttf",
    "STIXGeneralItalic.ttf",
    "cmss10.ttf",
]
DEGREES = [0, 1, -2, 3]
POINTS = [9, 10, 11, 12]


def typed_page(words, font_file, points, line_count):
    """An A4 page with margins of an inch, and its text."""
    font = ImageFont.truetype(font_file, points * DPI / 72)
    page = Image.new("L", (round(8.27 * DPI), round(11.69 * DPI)), "white")
    lines = [next(words)]
    while len(lines) <= line_count:
        longer = f"{lines[-1]} {(word := next(words))}"
        lines[-1:] = [longer] if font.getlength(longer) < page.width - 2 * DPI else [lines[-1], word]
    for number, line in enumerate(lines[:-1]):
        ImageDraw.Draw(page).text((DPI, DPI + number * 1.25 * font.size), line, "black", font)
    return page, " ".join(lines[:-1])


def errors(found, truth):
    """The edits that make one text of the other. Spaces count, and a line's end is one."""
    return Levenshtein.distance(" ".join(found.split()), truth)


def measure(arguments):
    texts = pd.read_csv(arguments.texts).text.dropna().tolist()
    random.Random(arguments.seed).shuffle(texts)
    words = (word for text in texts for word in text.split() if word.isascii())
    folder = Path(matplotlib.get_data_path(), "fonts", "ttf")
    yield "font", "characters", *(f"{degrees}°" for degrees in DEGREES), "s a page"
    for place, font in enumerate(arguments.fonts or [folder / name for name in FONTS]):
        sizes = POINTS[place % len(POINTS) :] + POINTS[: place % len(POINTS)]
        pages, truths = zip(*(typed_page(words, font, size, arguments.lines) for size in sizes), strict=True)
        first, *rest = (
            page.rotate(degrees, Image.Resampling.BICUBIC, fillcolor="white")
            for page, degrees in zip(pages, DEGREES, strict=True)
        )
        with tempfile.TemporaryDirectory() as temporary:
            first.save(file := Path(temporary, "scan.pdf"), save_all=True, append_images=rest, resolution=DPI)
            start = time.perf_counter()
            found = jupyter_llm.read(file).text
        seconds = (time.perf_counter() - start) / len(pages)
        shares = [1 - errors(text, truth) / len(truth) for text, truth in zip(found, truths, strict=True)]
        yield font.stem, f"{sum(map(len, truths)):,}", *(f"{share:.1%}" for share in shares), f"{seconds:.1f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts", type=Path, help="A CSV file with a column called text")
    parser.add_argument("--fonts", type=Path, nargs="*", help="TrueType files, in place of Matplotlib's")
    parser.add_argument("--lines", type=int, default=45)
    parser.add_argument("--seed", type=int, default=0)
    warnings.simplefilter("error", jupyter_llm.LLMWarning)
    print(machine_line())
    heads, *rows = measure(parser.parse_args())
    print(table(heads, rows))
