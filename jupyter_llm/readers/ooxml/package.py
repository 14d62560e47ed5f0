"""The XML of Word and PowerPoint files, which is read without its namespaces, as each dialect has its own."""

import posixpath
import re
from typing import Any, TypeAlias
from urllib.parse import unquote
from zipfile import ZipFile

Element: TypeAlias = Any
"""One of lxml's elements."""

_STOCK_TITLE = re.compile(
    r"(word |new )?document ?\d*|untitled.*|title|(powerpoint[ -])?pr[eéä]sentation( powerpoint)? ?\d*|slide \d+"
    r"|microsoft \w+ - .*|.*\btemplate\b.*|.*\.(docx?|dotx?|pptx?|potx?|rtf|pdf)",
    re.IGNORECASE,
)


class Member:
    """A file inside the zip, and the files that it refers to. The name "" stands for the zip itself."""

    def __init__(self, archive: ZipFile, name: str = "") -> None:
        self._archive, self._name = archive, name
        folder, own_name = posixpath.split(name)
        try:
            links = parse(archive.read(posixpath.join(folder, "_rels", f"{own_name}.rels")))
        except KeyError:
            links = []
        self._targets: dict[str, str] = {}
        for link in links:
            target = posixpath.normpath(posixpath.join("/", folder, unquote(link.get("Target")))).lstrip("/")
            self._targets[link.get("Id")] = self._targets[posixpath.basename(link.get("Type"))] = target

    def root(self) -> Element:
        return parse(self._archive.read(self._name))

    def related(self, key: str) -> "Member":
        """The `key` is a relationship's id, or the last word of its type, such as "styles"."""
        return Member(self._archive, self._targets[key])

    def related_root(self, key: str) -> Element:
        """An empty element if there is no such file, as most are optional."""
        try:
            return parse(self._archive.read(self._targets[key]))
        except KeyError:
            return parse(b"<missing/>")


def parse(xml: bytes) -> Element:
    from lxml import etree

    root = etree.fromstring(xml, etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True))
    for element in root.iter(etree.Element):
        element.tag = element.tag.rpartition("}")[2]
        for name, text in element.items():
            if name.startswith("{"):
                del element.attrib[name]
                element.set(name.rpartition("}")[2], text)
    for versions in list(root.iter("AlternateContent")):
        # The same thing is stored for new programs and for old ones.
        versions[:] = [each for each in versions if next(each.iter("t", "graphicData"), None) is not None][
            :1
        ] or versions[-1:]
    return root


def value(element: Element, path: str, default: str = "") -> str:
    """The `val` of the setting at `path`. One that is there without a `val` is switched on."""
    setting = element.find(path)
    return default if setting is None else str(setting.get("val", "1"))


def is_on(switch: str | None) -> bool:
    return switch not in (None, "", "0", "false", "off")


def stated_title(title: str | None) -> str:
    """The title in a file's properties, unless it is one that a program put there."""
    title = " ".join((title or "").split())
    return "" if _STOCK_TITLE.fullmatch(title) else title


def in_font(text: str, font: str) -> str:
    """What the letters look like, as Symbol draws "m" as μ and Wingdings draws "þ" as a checked box."""
    if not font.startswith(("Symbol", "Wingdings", "Webdings")):
        return text
    from mammoth.docx.dingbats import dingbats

    return "".join(
        chr(dingbats.get((font, code - 0xF000 if code >= 0xF000 else code), code)) for code in map(ord, text)
    )
