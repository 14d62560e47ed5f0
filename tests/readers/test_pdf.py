import zlib

import pytest

from jupyter_llm import LLMWarning
from support.documents import pages, write_pdf


def test_a_pdf_has_page_numbers_and_a_page_with_no_text_is_named(tmp_path):
    file = write_pdf(tmp_path / "a.PDF", ["A con-\ntract for INV-\n2024.", "", "Signed."])
    with pytest.warns(LLMWarning, match=r"a\.PDF: 1 empty page \(page 2\)\."):
        found = pages(file)
    assert [(page, "".join(text.split())) for page, text in found] == [(1, "AcontractforINV-2024."), (3, "Signed.")]


def test_an_accent_that_stands_before_its_letter_joins_it(tmp_path):
    file = write_pdf(tmp_path / "a.pdf", [rb"BT /F 9 Tf (caf\302e Z\310urich it\302s) Tj ET"])
    assert pages(file) == [(1, "café Zürich it´s")]


def test_a_pdf_that_fills_the_memory_costs_only_itself(tmp_path, monkeypatch):
    monkeypatch.setattr("jupyter_llm.readers.pdf.MOST_MEMORY", 150_000_000)
    write_pdf(
        tmp_path / "a.pdf", [zlib.compress(b"BT /F 9 Tf (a) Tj ET " * 2_000_000)], stream_keys=b"/Filter/FlateDecode"
    )
    write_pdf(tmp_path / "b.pdf", ["Fine."])
    with pytest.warns(LLMWarning, match=r"a\.pdf crashed its reader, or needs over 150 MB"):
        assert pages(tmp_path) == [(1, "Fine.")]
