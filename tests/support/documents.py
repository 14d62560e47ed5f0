"""Small documents of each kind, made as the tests need them."""

import docx

from jupyter_llm import read

_FONT = b"<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
ENCRYPTED = b"/ID[<00><00>]/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<%s>/U<%s>>>" % (b"ab" * 32, b"cd" * 32)


def pages(path):
    found = read(path)
    return list(zip(found.page.astype(object).where(found.page.notna(), None), found.text, strict=True))


def write_pdf(file, pages, trailer=b"", stream_keys=b""):
    """Each page is its lines of ASCII text, or its content stream as bytes."""
    kids = b" ".join(b"%d 0 R" % (3 + 2 * number) for number in range(len(pages)))
    objects = [b"<</Type/Catalog/Pages 2 0 R>>", b"<</Type/Pages/Kids[%s]/Count %d>>" % (kids, len(pages))]
    for page in pages:
        stream = page if isinstance(page, bytes) else _shown(page)
        objects += [
            b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Resources%s/Contents %d 0 R>>"
            % (_FONT, len(objects) + 2),
            b"<</Length %d%s>>stream\n%s\nendstream" % (len(stream), stream_keys, stream),
        ]
    data, table = bytearray(b"%PDF-1.4\n"), b"xref\n0 %d\n0000000000 65535 f \n" % (len(objects) + 1)
    for number, body in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(data)
        data += b"%d 0 obj\n%s\nendobj\n" % (number, body)
    end = b"trailer<</Size %d/Root 1 0 R%s>>\nstartxref\n%d\n%%%%EOF\n" % (len(objects) + 1, trailer, len(data))
    file.write_bytes(data + table + end)
    return file


def _shown(text):
    lines = "".join(f"<{line.encode().hex()}>'" for line in text.splitlines())
    return f"BT /F 10 Tf 13 TL 50 800 Td {lines} ET".encode()


def write_docx(file):
    document = docx.Document()
    document.add_heading("Prices", 1)
    document.add_paragraph("Lamps cost ").add_run("less_now").bold = True
    table = document.add_table(2, 2)
    for cell, text in zip([*table.rows[0].cells, *table.rows[1].cells], ["item", "price", "lamp", "19 €"], strict=True):
        cell.text = text
    document.add_heading("Returns", 1)
    document.add_paragraph("<b>Within</b> 30 days.")
    document.save(file)
    return file
