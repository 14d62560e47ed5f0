"""What is checked before an Office or OpenDocument file is opened, each of which is a zip."""

import zipfile
from pathlib import Path

from jupyter_llm.common.extras import check_extra
from jupyter_llm.common.reporting import format_bytes
from jupyter_llm.errors import PromptError

LARGEST_UNPACKED = 500_000_000
# Office wraps an encrypted file in its container from before 2007.
OLD_CONTAINER = b"\xd0\xcf\x11\xe0"


def check(file: Path, library: str, largest_xml: int) -> None:
    """`largest_xml` suits the library, as one that builds a tree takes many times the XML's size in memory."""
    check_extra("documents", str(file), library)
    with file.open("rb") as stream:
        if stream.read(len(OLD_CONTAINER)) == OLD_CONTAINER:
            raise PromptError(f"{file} is encrypted, or in Office's old format. Save it anew, with no password.")
    check_unpacked_size(file, largest_xml)


def check_unpacked_size(file: Path, largest_xml: int) -> None:
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()  # zipfile never unpacks more than the sizes that these state.
    xml = [each for each in members if each.filename.lower().endswith((".xml", ".rels"))]
    for some, limit in ((members, LARGEST_UNPACKED), (xml, largest_xml)):
        if (size := sum(each.file_size for each in some)) > limit:
            raise PromptError(
                f"{file} unpacks to {format_bytes(size)}, and the limit is {format_bytes(limit)}. Split it."
            )
