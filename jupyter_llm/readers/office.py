"""Opening an Office or OpenDocument file, each of which is a zip."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import ZipFile, is_zipfile

from jupyter_llm.common.reporting import format_bytes
from jupyter_llm.errors import PromptError
from jupyter_llm.readers.package import Package

LARGEST_UNPACKED = 500_000_000
ZIP = b"PK\x03\x04"
# Office wraps an encrypted file in its container from before 2007.
OLD_CONTAINER = b"\xd0\xcf\x11\xe0"
_PROGRAMS = {"word": ("a Word", ".docx"), "ppt": ("a PowerPoint", ".pptx"), "xl": ("an Excel", ".xlsx")}


def signature(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(len(ZIP))


@contextmanager
def opened(file: Path, suffix: str, largest_xml: int) -> Iterator[Package]:
    """`suffix` is that of the expected format. `largest_xml` suits the reader, as a tree takes many times its size."""
    if not is_zipfile(file):
        causes = {
            b"": "is empty. Export it again.",
            ZIP: "is damaged: its end is missing. Copy or download it again.",
            OLD_CONTAINER: "is encrypted, or in Office's old format. Save it anew, with no password.",
        }
        other = f"is damaged, or is no {suffix} file, whatever its name says. Open it, and save it as {suffix}."
        raise PromptError(f"{file} {causes.get(signature(file), other)}")
    with ZipFile(file) as archive:
        _check_unpacked_size(file, archive, largest_xml)
        package = Package(archive)
        program, own_suffix = _PROGRAMS.get(package.main.partition("/")[0].lower(), ("", suffix))
        if own_suffix != suffix:
            raise PromptError(f"{file} is {program} file. Give it the suffix {own_suffix}.")
        if not package.main and not (suffix == ".xlsx" and is_ods(package)):
            raise PromptError(f"{file} is a zip, but no {suffix} file. Unpack it, or open it and save it as {suffix}.")
        yield package


def is_ods(package: Package) -> bool:
    return "mimetype" in package and b"opendocument.spreadsheet" in package.read("mimetype")


def _check_unpacked_size(file: Path, archive: ZipFile, largest_xml: int) -> None:
    members = archive.infolist()  # zipfile never unpacks more than the sizes that these state.
    xml = [each for each in members if each.filename.lower().endswith((".xml", ".rels"))]
    for some, limit in ((members, LARGEST_UNPACKED), (xml, largest_xml)):
        if (size := sum(each.file_size for each in some)) > limit:
            raise PromptError(
                f"{file} unpacks to {format_bytes(size)}, and the limit is {format_bytes(limit)}. Split it."
            )
