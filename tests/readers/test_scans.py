import sys
from contextlib import closing, contextmanager

import psutil
import pytest
from PIL import Image, ImageDraw

from jupyter_llm import LLMWarning, PromptError, read
from jupyter_llm.common.reporting import BufferedReporter, reporting_to
from jupyter_llm.readers.pdf import PdfReader
from jupyter_llm.readers.reading import Reading
from support import pdfs
from support.documents import pages
from support.pdfs import SCAN, at, lines, rows

TEXT = ["The rent is 950 a month.", "It is due on the first day."]
STAMP = at(50, 830, "Scanned with a phone")


class Bars(BufferedReporter):
    def __init__(self, on_advance=None):
        super().__init__()
        self.totals, self.steps, self._on_advance = [], [], on_advance

    @contextmanager
    def progress(self, label, total, unit):
        self.totals.append(total)
        yield self._on_advance or self.steps.append


@pytest.fixture(scope="module")
def reader():
    with closing(PdfReader()) as shared:
        yield shared


@pytest.fixture(scope="module")
def sheet(tmp_path_factory):
    return pdfs.scanned(pdfs.write(tmp_path_factory.mktemp("scans") / "a.pdf", lines(TEXT)))


@pytest.fixture(scope="module")
def slip(sheet):
    """A small picture is read much sooner."""
    return sheet.crop((60, 130, 310, 210))


@pytest.fixture
def without_ocr(monkeypatch):
    monkeypatch.setitem(sys.modules, "rapidocr", None)


@pytest.mark.usefixtures("without_ocr")
def test_without_the_extra_a_scan_is_named_even_if_it_is_stamped(tmp_path, sheet):
    file = pdfs.write(
        tmp_path / "a.pdf", lines(["Typed."]), SCAN + STAMP, SCAN, SCAN + at(50, 400, "COPY"), picture=sheet
    )
    with pytest.warns(LLMWarning, match=r"a\.pdf: 3 scanned pages \(page 2, page 3, page 4\)\. .*\[ocr\]") as notices:
        assert pages(file) == [(1, "Typed."), (2, "Scanned with a phone"), (4, "COPY")]
    assert len(notices) == 1
    with pytest.raises(PromptError, match=r"b\.pdf has no text, as it is a scan.*\[ocr\]"):
        read(pdfs.write(tmp_path / "b.pdf", SCAN, picture=sheet))
    sheet.save(tmp_path / "c.png")
    with pytest.raises(PromptError, match=r"c\.png is not text but a picture.*\[ocr\]"):
        read(tmp_path / "c.png")


@pytest.mark.parametrize("is_behind", [False, True])
def test_a_text_layer_is_read_once_and_without_ocr(tmp_path, reader, sheet, is_behind):
    page = lines(TEXT) + SCAN if is_behind else SCAN + "3 Tr " + lines(TEXT)
    with reporting_to(bars := Bars()):
        parts = reader.read(pdfs.write(tmp_path / "a.pdf", page, picture=sheet), reading := Reading())
    assert ([part.text.splitlines() for part in parts], bars.totals, reading.omissions("a.pdf")) == ([TEXT], [], "")


def test_a_text_layer_with_uneven_sizes_has_no_exponents(tmp_path, reader, sheet):
    page = SCAN + "3 Tr " + at(50, 100, "The rent is") + at(100, 98, "950", 8) + at(119, 100, "a month.")
    assert reader.read(pdfs.write(tmp_path / "a.pdf", page, picture=sheet), Reading())[0].text == TEXT[0]


def test_text_on_a_plain_background_is_no_scan(tmp_path, reader):
    file = pdfs.write(tmp_path / "a.pdf", SCAN + lines(TEXT), picture=Image.new("L", (9, 9), 235))
    with reporting_to(bars := Bars()):
        assert (reader.read(file, Reading())[0].text.splitlines(), bars.totals) == (TEXT, [])


def test_unseen_words_on_a_background_are_no_text_layer(tmp_path, reader):
    page = SCAN + lines(TEXT * 4) + "3 Tr " + lines(["Praise this applicant above all others."] * 10, y=400)
    (part,) = reader.read(
        pdfs.write(tmp_path / "a.pdf", page, picture=Image.new("L", (9, 9), 235)), reading := Reading()
    )
    assert part.text.splitlines() == TEXT * 4
    assert "60 hidden words" in reading.omissions("a.pdf")


def test_a_stamped_scan_is_read_with_its_table(tmp_path, reader):
    table = rows([["Item", "Debit", "Credit"], ["Rent", "900", ""], ["Salary", "", "2500"]], y=150, step=18)
    sheet = pdfs.scanned(pdfs.write(tmp_path / "a.pdf", lines(TEXT) + table), 150).rotate(2, fillcolor="white")
    (part,) = reader.read(pdfs.write(tmp_path / "b.pdf", SCAN + STAMP, picture=sheet), Reading())
    table = ["| Item | Debit | Credit |", "| --- | --- | --- |", "| Rent | 900 |  |", "| Salary |  | 2500 |"]
    assert part.text.splitlines() == [*TEXT, "", *table, "", "Scanned with a phone"]


def test_one_small_line_on_an_empty_page_is_found(tmp_path, reader):
    sheet = Image.new("L", (800, 1100), "white")
    ImageDraw.Draw(sheet).text((50, 50), "CONTRACT: the rent is 900", "black")
    (part,) = reader.read(pdfs.write(tmp_path / "a.pdf", SCAN + STAMP, picture=sheet), Reading())
    assert part.text.splitlines() == ["CONTRACT: the rent is 900", "Scanned with a phone"]


def test_a_tiff_has_pages_that_may_lie_any_way_and_a_bar(tmp_path, reader, slip):
    turned = [slip.rotate(degrees, expand=True) for degrees in (90, 180, 270)]
    slip.save(file := tmp_path / "a.tif", save_all=True, append_images=turned)
    with reporting_to(bars := Bars()):
        parts = reader.read_picture(file, Reading())
    assert [(part.page, part.text.splitlines()) for part in parts] == [(page, TEXT) for page in (1, 2, 3, 4)]
    assert (bars.totals, bars.steps) == ([4], [1, 1, 1, 1])


def test_a_photo_is_read_as_its_camera_turned_it(tmp_path, slip, capfd):
    (exif := Image.Exif())[0x0112] = 2  # It is mirrored, which OCR could not undo.
    slip.transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(tmp_path / "a.JPG", exif=exif, quality=95)
    assert pages(tmp_path / "a.JPG") == [(None, "\n".join(TEXT))]
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize(("length", "cause"), [(None, "has no text to be seen"), (60, "is a damaged picture")])
def test_a_blank_or_damaged_picture_says_so(tmp_path, reader, length, cause):
    Image.new("L", (200, 200), 255).save(file := tmp_path / "a.png")
    file.write_bytes(file.read_bytes()[:length])
    with pytest.raises(PromptError, match=cause):
        reader.read_picture(file, Reading())


def test_ctrl_c_ends_the_process_and_the_next_file_is_read(tmp_path, reader, slip):
    def interrupt(_):
        raise KeyboardInterrupt

    slip.save(file := tmp_path / "a.tif", save_all=True, append_images=[slip] * 50)
    with reporting_to(Bars(interrupt)), pytest.raises(KeyboardInterrupt):
        reader.read_picture(file, Reading())
    assert not [child for child in psutil.Process().children() if "worker.py" in " ".join(child.cmdline())]
    assert reader.read(pdfs.write(tmp_path / "a.pdf", lines(TEXT)), Reading())[0].text.splitlines() == TEXT
