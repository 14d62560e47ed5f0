"""Word and PowerPoint files with the XML that python-docx and python-pptx have no methods for."""

import zipfile

import pptx
from lxml import etree

_SCHEMAS = "http://schemas.openxmlformats.org"
_RELATIONSHIPS = f"{_SCHEMAS}/officeDocument/2006/relationships"
NAMESPACES = (
    f'xmlns:w="{_SCHEMAS}/wordprocessingml/2006/main" xmlns:m="{_SCHEMAS}/officeDocument/2006/math" '
    f'xmlns:a="{_SCHEMAS}/drawingml/2006/main" xmlns:c="{_SCHEMAS}/drawingml/2006/chart" '
    f'xmlns:dgm="{_SCHEMAS}/drawingml/2006/diagram" xmlns:mc="{_SCHEMAS}/markup-compatibility/2006" '
    f'xmlns:r="{_RELATIONSHIPS}" xmlns:v="urn:schemas-microsoft-com:vml"'
)


def write_word(file, body, **parts):
    """Each of the other parts is named by its relationship, which is also its id."""

    def links(targets):
        items = (f'<Relationship Id="{key}" Type="{_RELATIONSHIPS}/{key}" Target="{to}"/>' for key, to in targets)
        return f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">{"".join(items)}</Relationships>'

    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("_rels/.rels", links([("officeDocument", "/word/document.xml")]))
        archive.writestr("word/_rels/document.xml.rels", links((name, f"{name}.xml") for name in parts))
        for name, xml in {"document": f"<w:body>{body}</w:body>", **parts}.items():
            archive.writestr(f"word/{name}.xml", f"<w:{name} {NAMESPACES}>{xml}</w:{name}>")
    return file


def run(text, settings=""):
    return f'<w:r><w:rPr>{settings}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def paragraph(*content, settings=""):
    """Content that is not XML becomes a run."""
    inner = "".join(each if each.startswith("<") else run(each) for each in content)
    return f"<w:p><w:pPr>{settings}</w:pPr>{inner}</w:p>"


def new_slide(deck=None, title="", layout=5):
    deck = deck or pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[layout])
    slide.shapes.title.text = title
    return deck, slide


def add_paragraphs(slide, xml):
    """A text box with paragraphs of DrawingML."""
    box = slide.shapes.add_textbox(0, 0, 9, 9)
    box.element.txBody.extend(etree.fromstring(f"<all {NAMESPACES}>{xml}</all>"))
    return box
