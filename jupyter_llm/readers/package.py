"""The XML files inside the zip of an Office or OpenDocument file. Namespaces vary, and are ignored."""

import posixpath
from collections.abc import Container, Iterator
from functools import lru_cache
from urllib.parse import unquote
from xml.etree.ElementTree import Element, fromstring, iterparse
from zipfile import ZipFile


@lru_cache(maxsize=1024)
def local(name: str) -> str:
    return name.rpartition("}")[2]


def attribute(element: Element, name: str) -> str:
    return next((value for key, value in element.attrib.items() if local(key) == name), "")


class Package:
    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._members = {name.replace("\\", "/").lower(): name for name in archive.namelist()}

    def __contains__(self, path: str) -> bool:
        return path.lower() in self._members

    @property
    def main(self) -> str:
        """The path of an Office file's document, workbook or presentation; "" if the zip is no such file."""
        return next(iter(self.related("", "officeDocument").values()), "")

    def read(self, path: str) -> bytes:
        return self._archive.read(self._members[path.lower()])

    def tree(self, path: str) -> Element:
        return fromstring(self.read(path))

    def stream(self, path: str, names: Container[str]) -> Iterator[tuple[str, Element]]:
        """The elements of those names, each of which is emptied after its turn."""
        with self._archive.open(self._members[path.lower()]) as member:
            for _, element in iterparse(member):
                if (name := local(element.tag)) in names:
                    yield name, element
                    element.clear()

    def related(self, path: str, kind: str = "") -> dict[str, str]:
        """The paths, by their ids, of the files that this file refers to: those of one kind, or all."""
        folder, name = posixpath.split(path)
        listing = posixpath.join(folder, "_rels", f"{name}.rels")
        links = list(self.tree(listing)) if listing in self else []
        targets = {
            link.attrib["Id"]: posixpath.join(folder, unquote(link.attrib["Target"]).replace("\\", "/"))
            for link in links
            if not kind or link.attrib["Type"].endswith(f"/{kind}")
        }
        return {key: posixpath.normpath(target).lstrip("/") for key, target in targets.items()}
