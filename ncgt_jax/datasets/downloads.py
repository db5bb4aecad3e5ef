"""Finds raw files in the data folder, downloading each once if it is absent."""

import dataclasses
import hashlib
import logging
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from ncgt_jax.errors import NcgtError
from ncgt_jax.storage import data_dir

logger = logging.getLogger(__name__)

TIMEOUT_SECONDS = 30


@dataclasses.dataclass(frozen=True)
class Download:
    url: str
    place: str  # within the data folder
    is_genuine: Callable[[Path], bool]

    @property
    def path(self) -> Path:
        return data_dir() / self.place


def has_sha256(expected: str) -> Callable[[Path], bool]:
    return lambda path: hashlib.sha256(path.read_bytes()).hexdigest() == expected


def fetch(downloads: Sequence[Download]) -> None:
    """Makes sure that every file is in the data folder and is the published one."""
    for download in downloads:
        if download.path.exists() and not download.is_genuine(download.path):
            raise NcgtError(
                f"{download.path} is damaged or is not the published file. "
                f"Delete it, and it will be downloaded again from {download.url}."
            )
    missing = [download for download in downloads if not download.path.exists()]
    for done, download in enumerate(missing):
        try:
            _download(download)
        except OSError as error:  # Includes every error of requests.
            if (response := getattr(error, "response", None)) is not None:
                response.close()  # pooch leaves a refused request's connection open.
            places = "".join(f"\n  {each.url} as {each.path}" for each in missing[done:])
            raise NcgtError(
                f"Could not download {download.url} ({type(error).__name__}). Save these files "
                f"yourself, or point NCGT_DATA_DIR at a folder that has them:{places}"
            ) from error


def _download(download: Download) -> None:
    import pooch

    logger.info("Downloading %s", download.url)
    download.path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=download.path.parent) as folder:
        partial = Path(folder) / download.path.name
        pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS)(download.url, str(partial), None)
        if not download.is_genuine(partial):
            raise NcgtError(f"{download.url} gave a file that fails its check, so it was not kept.")
        partial.replace(download.path)
