"""PDFs with words at given places, and scans. Places are in points from the top left of an A4 page."""

import io

import pypdfium2
from PIL import Image

HEIGHT = 842
_FONTS = "/Font<</F<</Subtype/Type1/BaseFont/Helvetica>>/B<</Subtype/Type1/BaseFont/Helvetica-Bold>>>>"


def at(x, y, text, size=10, bold=False, style=""):
    """The `style` is PDF operators, such as "3 Tr" for invisible text."""
    return f"q BT {style} /{'B' if bold else 'F'} {size} Tf {x} {HEIGHT - y} Td <{text.encode().hex()}> Tj ET Q\n"


def lines(texts, x=50, y=100):
    return "".join(at(x, y + 14 * number, text) for number, text in enumerate(texts))


def rows(table, xs=(50, 200, 300, 400, 500), y=100, step=14):
    """Drawn row by row."""
    cells = ((x, y + step * number, cell) for number, row in enumerate(table) for x, cell in zip(xs, row, strict=False))
    return "".join(at(*cell) for cell in cells if cell[2])


def frame(left, top, right, bottom, paint="S"):
    return f"{left} {HEIGHT - bottom} {right - left} {bottom - top} re {paint}\n"


def field(x, y, keys, width=120):
    """A form field on the line at `y`."""
    return annotation(x, y, f"/Subtype/Widget/T(field {x} {y}){keys}", width)


def annotation(x, y, keys, width=120):
    return f"<</Type/Annot/Rect[{x} {HEIGHT - y - 3} {x + width} {HEIGHT - y + 11}]{keys}>>"


def write(file, *pages, annotations=(), picture=None, title="", outline=(), page_keys=""):
    """The last page has the `annotations`. A page draws the `picture` with `SCAN`. A bookmark is a page and a name."""
    objects = [b"", b"", f"<</Title({title})>>".encode(), b"<<>>"]

    def add(body, stream=None):
        data = body.encode()
        objects.append(
            data if stream is None else b"<<%s/Length %d>>stream\n%s\nendstream" % (data, len(stream), stream)
        )
        return f"{len(objects)} 0 R"

    resources = _FONTS
    if picture:
        picture.convert("L").save(jpeg := io.BytesIO(), "JPEG", quality=90)
        keys = f"/Subtype/Image/Width {picture.width}/Height {picture.height}/ColorSpace/DeviceGray/BitsPerComponent 8"
        resources += f"/XObject<</I {add(keys + '/Filter/DCTDecode', jpeg.getvalue())}>>"
    added = " ".join(map(add, annotations))
    common = f"/Type/Page/Parent 2 0 R/MediaBox[0 0 595 {HEIGHT}]/Resources<<{resources}>>{page_keys}"
    kids = [
        add(f"<<{common}/Contents {add('', page.encode())}/Annots[{added if number == len(pages) else ''}]>>")
        for number, page in enumerate(pages, 1)
    ]
    following = ""
    for page, name in reversed(outline):
        bookmark = add(f"<</Title({name})/Dest[{kids[page - 1]}/Fit]{following}>>")
        objects[3], following = f"<</First {bookmark}>>".encode(), f"/Next {bookmark}"
    form = f"/AcroForm<</Fields[{added}]>>" if added else ""
    objects[0] = f"<</Type/Catalog/Pages 2 0 R/Outlines 4 0 R{form}>>".encode()
    objects[1] = f"<</Type/Pages/Kids[{' '.join(kids)}]/Count {len(kids)}>>".encode()
    return _save(file, objects)


SCAN = f"q 595 0 0 {HEIGHT} 0 0 cm /I Do Q\n"


def scanned(file, dpi=120, bottom=HEIGHT):
    """A picture of a PDF's first page, down to `bottom`."""
    with pypdfium2.PdfDocument(file) as pdf:
        return pdf[0].render(dpi / 72, crop=(0, HEIGHT - bottom, 0, 0)).to_pil().copy()


def askew(picture, degrees):
    return picture.rotate(degrees, Image.Resampling.BICUBIC, expand=True, fillcolor="white")


def _save(file, objects):
    data, table = bytearray(b"%PDF-1.4\n"), bytearray(b"xref\n0 %d\n0000000000 65535 f \n" % (len(objects) + 1))
    for number, body in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(data)
        data += b"%d 0 obj\n%s\nendobj\n" % (number, body)
    end = b"trailer<</Size %d/Root 1 0 R/Info 3 0 R>>\nstartxref\n%d\n%%%%EOF\n" % (len(objects) + 1, len(data))
    file.write_bytes(data + table + end)
    return file
