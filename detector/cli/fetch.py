"""`detector fetch`"""

import hashlib
from pathlib import Path
from typing import NamedTuple

import click

from detector.cli import options
from detector.cli.framework import Command, option
from producers.errors import DetectorError

_TIMEOUT_SECONDS = 60


class Dataset(NamedTuple):
    file: str
    url: str
    sha256: str
    credit: str


# The address and checksum are those of scikit-learn's `fetch_kddcup99`.
DATASETS = {
    "kdd99": Dataset(
        "kddcup.data_10_percent.gz",
        "https://ndownloader.figshare.com/files/5976042",
        "8045aca0d84e70e622d1148d7df782496f6333bf6eb979a1b0837c42a9fd9561",
        "KDD Cup 99, the 10% training set (UCI, CC BY 4.0)",
    )
}
MAX_BYTES = 16 << 20


@click.command(cls=Command)
@click.argument("name", type=click.Choice(list(DATASETS)))
@option("--to", "folder", type=options.FOLDER, default="data", help="The folder to save it in.")
@option("--mirror", metavar="URL", help="Another address of the same file. The checksum still has to match.")
def fetch(name: str, folder: Path, mirror: str | None) -> None:
    """Download a public dataset, check it, and print its path."""
    from producers.core.durable import write_atomically

    dataset = DATASETS[name]
    path = folder / dataset.file
    if not path.exists():
        click.echo(f"downloading {dataset.credit}", err=True)
        content = _download(url := mirror or dataset.url)
        _check(content, dataset, f"what {url} sent", "nothing was saved")
        folder.mkdir(parents=True, exist_ok=True)
        write_atomically(path, content)
    else:
        _check(path.read_bytes(), dataset, str(path), "remove it, or choose another --to")
    click.echo(path)


def _download(url: str) -> bytes:
    from http.client import HTTPException
    from urllib.request import urlopen

    try:
        with urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
            return bytes(response.read(MAX_BYTES))
    except (OSError, ValueError, HTTPException) as error:
        raise DetectorError(f"cannot download {url}: {error}; --mirror takes another address") from None


def _check(content: bytes, dataset: Dataset, what: str, advice: str) -> None:
    if hashlib.sha256(content).hexdigest() != dataset.sha256:
        raise DetectorError(f"{what} does not have the checksum of {dataset.credit}; {advice}")
