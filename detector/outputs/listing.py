"""Finding the verdicts in an output folder while a run, or logrotate, is moving them."""

import os
import re
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from xopen import xopen

from detector.models.decision import VERDICTS
from producers.errors import DetectorError, InputError

_NAME = re.compile(
    r"(?P<stem>(?P<verdict>[a-z]+)([-._]\d[\dTZ._:-]*?)?)"
    r"(\.parquet|\.jsonl(?P<rotation>[-._]\d[\dTZ._:-]*?)?(\.(?P<codec>gz|zst|xz|bz2))?)"
)
_DUCKDB_CODECS = {None: "uncompressed", "gz": "gzip", "zst": "zstd"}
_ATTEMPTS = 20


@contextmanager
def verdict_files(out: Path, verdicts: Collection[str] = VERDICTS) -> Iterator[dict[str, list[Path]]]:
    """Paths that hold each verdict once, by form: `parquet`, `uncompressed`, `gzip` or `zstd`.

    Plain files are held open and named by their descriptors, so that a rotation cannot take them away.
    """
    if not out.is_dir():
        raise InputError(f"{out} is not a folder; name the --out of a run")
    for _ in range(_ATTEMPTS):
        with ExitStack() as stack:
            if not (listed := _list(out)):
                raise InputError(f"{out} holds no verdicts; name the --out of a run")
            forms: dict[str, list[Path]] = {}
            try:
                for path, (name, _) in listed.items():
                    if name["verdict"] in verdicts and path.stat().st_size:
                        form, readable = _readable(path, name["codec"], stack)
                        forms.setdefault(form, []).append(readable)
            except FileNotFoundError:
                continue
            if _inodes(listed) == _inodes(_list(out)):
                yield forms
                return
    raise DetectorError(f"the files in {out} keep moving; try again")


def _list(out: Path) -> dict[Path, tuple[re.Match[str], int]]:
    """While a file is being compressed it is there twice, and the plain one counts."""
    found: dict[object, tuple[Path, re.Match[str], int]] = {}
    for folder in (out, *(each for each in out.iterdir() if each.is_dir() and not each.name.startswith("."))):
        with suppress(FileNotFoundError), os.scandir(folder) as entries:
            for entry in sorted(entries, key=lambda each: each.name):
                if (name := _NAME.fullmatch(entry.name)) and name["verdict"] in VERDICTS:
                    found.setdefault((folder, name["stem"], name["rotation"]), (Path(entry), name, entry.inode()))
    return {path: (name, inode) for path, name, inode in found.values()}


def _inodes(listed: dict[Path, tuple[re.Match[str], int]]) -> dict[Path, int]:
    return {path: inode for path, (_, inode) in listed.items()}


def _readable(path: Path, codec: str | None, stack: ExitStack) -> tuple[str, Path]:
    if path.suffix == ".parquet":
        return "parquet", path.absolute()
    if codec is None:
        return "uncompressed", Path(f"/dev/fd/{stack.enter_context(path.open('rb')).fileno()}")
    if codec in _DUCKDB_CODECS:
        return _DUCKDB_CODECS[codec], path.absolute()
    plain = stack.enter_context(tempfile.NamedTemporaryFile())  # noqa: SIM115
    with xopen(path, "rb") as compressed:
        shutil.copyfileobj(compressed, plain)
    plain.flush()
    return "uncompressed", Path(plain.name)
