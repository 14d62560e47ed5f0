"""Hashing model files. A large file is read once, and its hash is remembered until the file changes."""

import hashlib
import json
import time
import uuid
from contextlib import suppress
from pathlib import Path

from jupyter_llm.common import disk
from jupyter_llm.common.paths import FullStamp, full_stamp
from jupyter_llm.common.reporting import BufferedReporter, reporter

SMALL_FILE = 16_000_000
"""A file of up to this many bytes is hashed every time, which takes a few milliseconds."""
_FORMAT = 1


def hash_samples(file: Path) -> str:
    """Hash the size and 256 samples. Releases before 0.3 knew weights by this alone, and missed changes in between."""
    size = file.stat().st_size
    digest = hashlib.sha256(str(size).encode())
    with file.open("rb") as stream:
        for offset in range(0, size, max(4096, size // 256)):
            stream.seek(offset)
            digest.update(stream.read(4096))
    return digest.hexdigest()


def compute_sha256(file: Path) -> str:
    """Read the whole file, and remember the result for `sha256_of`."""
    size, digest, memo = file.stat().st_size, hashlib.sha256(), _memo_of(file)
    out = reporter() if size > SMALL_FILE else BufferedReporter()
    with file.open("rb") as stream, out.progress(f"Checking {file.name}", size, "B") as advance:
        while block := stream.read(1 << 20):
            digest.update(block)
            advance(len(block))
    if memo and memo == _memo_of(file):
        write_record(memo, digest.hexdigest())
    return digest.hexdigest()


def sha256_of(file: Path) -> str:
    """The hash of the whole file. A large file is read only if it has changed since it was last hashed."""
    with disk.reading(file):
        return read_record(_memo_of(file)) or compute_sha256(file)


class WeightFile:
    """A file of weights as it was when a model loaded it. A large one is hashed only when a key needs the hash."""

    def __init__(self, path: Path) -> None:
        self.path, self._stamp = path, full_stamp(path)
        with disk.reading(path):
            self.samples = hash_samples(path)
            self._sha256 = read_record(_memo_of(path)) if path.stat().st_size > SMALL_FILE else sha256_of(path)
        self.is_known = True
        """False once the file has changed in a way that leaves the loaded weights unknown."""

    def sha256(self) -> str:
        """The hash of the loaded weights. If they are unknown, it is a random one that matches nothing stored."""
        now = full_stamp(self.path)
        if self._sha256 is None:
            found = sha256_of(self.path) if now == self._stamp else None
            self._sha256 = found if found and full_stamp(self.path) == now else self._give_up()
        # A mapped file that is written in place changes the loaded weights. One that is replaced does not.
        elif self.is_known and now and self._stamp and now != self._stamp and now.inode == self._stamp.inode:
            if sha256_of(self.path) != self._sha256:
                self._sha256 = self._give_up()
            self._stamp = now
        return self._sha256

    def ignore_new_links(self) -> None:
        """Call this after hard-linking the file, which changes its ctime and not its content."""
        now = full_stamp(self.path)
        if now and self._stamp and now._replace(ctime=self._stamp.ctime) == self._stamp:
            self._stamp = now
            if self._sha256 and (memo := _memo_of(self.path)):
                write_record(memo, self._sha256)

    def _give_up(self) -> str:
        self.is_known = False
        reporter().notice(f"{self.path} has changed since it was loaded, so no stored result is used. Load it again.")
        return uuid.uuid4().hex


def read_record(file: Path | None) -> str | None:
    """The hash in a file that `write_record` wrote, or None if it is missing, damaged or in a newer format."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        if file and (record := json.loads(file.read_bytes()))["format"] == _FORMAT:
            return str(record["sha256"])
    return None


def write_record(file: Path, sha256: str, overwrite: bool = True) -> None:
    with suppress(OSError):  # A model still loads in a read-only home folder.
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("w" if overwrite else "x", encoding="utf-8") as stream:
            json.dump({"format": _FORMAT, "sha256": sha256}, stream)


def _memo_of(file: Path) -> Path | None:
    """Where the hash of the file's present content is remembered, or None if it is not to be."""
    stamp = full_stamp(file)
    if stamp is None or stamp.size <= SMALL_FILE or _may_change_unseen(stamp):
        return None
    name = hashlib.sha256(f"{tuple(stamp)} {hash_samples(file)}".encode()).hexdigest()[:32]
    return disk.home() / "hashes" / f"{name}.json"


def _may_change_unseen(stamp: FullStamp) -> bool:
    """Some file systems count time in steps of up to two seconds, and two writes within a step get one stamp."""
    return stamp.ctime % 10**9 == 0 and time.time_ns() - stamp.ctime < 2 * 10**9
