"""The XML of Word and PowerPoint files, which is read without its namespaces, as each dialect has its own."""

from typing import Any, TypeAlias

from jupyter_llm.readers.package import Package, local

Element: TypeAlias = Any
"""One of lxml's elements."""


class Member:
    """A file inside the zip, and the files that it refers to. The path "" stands for the zip itself."""

    def __init__(self, package: Package, path: str = "") -> None:
        self._package, self._path = package, path
        self._targets = package.related(path)

    def by_id(self, key: str) -> Element:
        return self._root(self._targets.get(key, ""))

    def by_kind(self, kind: str) -> Element:
        """The `kind` is the last word of a relationship's type, such as "styles"."""
        return self._root(next(iter(self._package.related(self._path, kind).values()), ""))

    def _root(self, path: str) -> Element:
        """An empty element if there is no such file, as most are optional."""
        return parse(self._package.read(path) if path in self._package else b"<missing/>")


def parse(xml: bytes) -> Element:
    from lxml import etree

    root = etree.fromstring(xml, etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True))
    for element in root.iter(etree.Element):
        element.tag = local(element.tag)
        for name, text in element.items():
            if name.startswith("{"):
                del element.attrib[name]
                element.set(local(name), text)
    for versions in list(root.iter("AlternateContent")):
        # The same thing is stored for new programs and for old ones.
        readable = [each for each in versions if next(each.iter("t", "graphicData"), None) is not None]
        versions[:] = readable[:1] or versions[-1:]
    return root


def value(element: Element, path: str, default: str = "") -> str:
    """The `val` of the setting at `path`. One that is there without a `val` is switched on."""
    setting = element.find(path)
    return default if setting is None else str(setting.get("val", "1"))


def is_on(switch: str | None) -> bool:
    return switch not in (None, "", "0", "false", "off")


def in_font(text: str, font: str) -> str:
    """What the letters look like, as Symbol draws "m" as μ and Wingdings draws "þ" as a checked box."""
    if not font.startswith(("Symbol", "Wingdings", "Webdings")):
        return text
    from mammoth.docx.dingbats import dingbats

    # Word may store such a letter 0xF000 higher, among Unicode's private ones.
    return "".join(chr(dingbats.get((font, code % 0xF000), code)) for code in map(ord, text))
