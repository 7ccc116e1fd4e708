"""The members of zip and tar archives, which can be read in any order and several at once."""

import io
import os
import shutil
import tarfile
import tempfile
import weakref
import zipfile
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import IO, Any, NamedTuple

from xopen import xopen

ZIP_START = b"PK\x03\x04"

_COPY_BYTES = 1 << 16
_OFFICE_MEMBERS = {"[Content_Types].xml", "mimetype"}


class Listing(NamedTuple):
    members: list[str]
    damage: str | None = None
    """Why the archive could not be read past these members."""


def is_tar(start: bytes) -> bool:
    return start[257:262] == b"ustar"


def list_members(path: Path) -> Listing | None:
    """None if the file is no archive."""
    return _list_members(path, _version(path))


def open_member(path: Path, name: str) -> IO[bytes]:
    archive = _open_archive(path, _version(path))
    if isinstance(archive, _Tar):
        return io.BufferedReader(_TarMember(archive, archive.members[name]))
    stream = archive.open(name)
    stream.name = ""  # type: ignore[misc]
    return stream


def close_archives() -> None:
    """Gives back the room of the unpacked ones, once no member is open."""
    _open_archive.cache_clear()


class _Tar:
    """A compressed tar has no index, so it is decompressed once, into a temporary file that has no name."""

    def __init__(self, path: Path) -> None:
        self.members: dict[str, tarfile.TarInfo] = {}
        self.damage: str | None = None
        with path.open("rb") as file:
            plain = is_tar(file.read(512))
        self.file = path.open("rb") if plain else tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self.file.close)
        try:
            if not plain:
                self._unpack(path)
        except Exception as error:  # each codec has errors of its own, with no common base
            self.damage = "it is cut short" if isinstance(error, EOFError) else f"unpacking it failed: {error}"
        try:
            self.file.seek(0)
            with tarfile.open(fileobj=self.file, mode="r:") as archive:
                for member in archive:
                    if member.isfile():
                        self.members[member.name] = member
                if os.pread(self.file.fileno(), 512, archive.offset) != bytes(512):
                    raise tarfile.ReadError("it is cut short")
        except (OSError, tarfile.TarError) as error:
            self.damage = self.damage or str(error)

    def _unpack(self, path: Path) -> None:
        room = shutil.disk_usage(folder := tempfile.gettempdir()).free // 2
        with xopen(path, "rb", threads=0) as stream:
            while data := stream.read1(_COPY_BYTES):  # type: ignore[attr-defined]
                if (room := room - len(data)) < 0:
                    raise OSError(f"it needs over half of the free space in {folder}; name another folder in TMPDIR")
                self.file.write(data)


class _TarMember(io.RawIOBase):
    """Unlike `tarfile`'s own, it shares no file position with the other members."""

    def __init__(self, archive: _Tar, member: tarfile.TarInfo) -> None:
        if member.issparse():
            raise OSError("it is a sparse member of its archive; unpack that first")
        self._archive, self._offset, self._end = archive, member.offset_data, member.offset_data + member.size

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        wanted = memoryview(buffer)[: self._end - self._offset]
        if not (size := os.preadv(self._archive.file.fileno(), [wanted], self._offset)) and len(wanted):
            raise EOFError
        self._offset += size
        return size


def _version(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


def _start_of(path: Path) -> bytes:
    with suppress(Exception), xopen(path, "rb", threads=0) as stream:  # reading it as a file will name the fault
        return stream.read(512)
    return b""


@lru_cache(maxsize=4096)
def _list_members(path: Path, version: tuple[int, ...]) -> Listing | None:
    if not ((start := _start_of(path)).startswith(ZIP_START) or is_tar(start)):
        return None
    try:
        archive = _open_archive(path, version)
    except (OSError, zipfile.BadZipFile) as error:
        return Listing([], str(error) if isinstance(error, OSError) else "it is cut short or damaged")
    if isinstance(archive, _Tar):
        return Listing(list(archive.members), archive.damage)
    names = [info.filename for info in archive.infolist() if not info.is_dir()]
    return None if _OFFICE_MEMBERS & {*names} else Listing(names)


@lru_cache(maxsize=2)
def _open_archive(path: Path, _version: tuple[int, ...]) -> _Tar | zipfile.ZipFile:
    return _Tar(path) if is_tar(_start_of(path)) else zipfile.ZipFile(path)
