"""Finding a dataset's folder, or else its archive, or else downloading it."""

import logging
import zipfile
import zlib
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from filelock import FileLock

from zoo.data.cache import cache_root
from zoo.errors import ZooError
from zoo.progress import say


class Archive(NamedTuple):
    url: str
    folder: str  # its name under `data.root`, once unpacked
    files: tuple[str, ...]  # what the folder must hold
    md5: str | None = None  # without one, the zip's own checksums must do

    def locate(self, root: str | None, url: str | None) -> Path:
        """The unpacked folder. `root` may be that folder or its parent; `url` names a mirror."""
        parent = Path(root).expanduser() if root else cache_root() / "datasets"
        folder = parent / self.folder
        if self._is_in(parent):
            return parent
        if not self._is_in(folder):
            parent.mkdir(parents=True, exist_ok=True)
            with FileLock(parent / f".{self.folder}.lock"):
                if not self._is_in(folder):
                    self._obtain(folder, url or self.url)
        return folder

    def _is_in(self, folder: Path) -> bool:
        """A folder with only some of the files is an error, not a reason to download."""
        missing = [name for name in self.files if not (folder / name).is_file()]
        if missing and (len(missing) < len(self.files) or self._is_other_content(folder)):
            raise ZooError(f"{folder} lacks {', '.join(missing)}. Complete it, or move it away.")
        return not missing

    def _is_other_content(self, folder: Path) -> bool:
        return folder.name == self.folder and any(p.suffix != ".zip" for p in folder.glob("[!.]*"))

    def _obtain(self, folder: Path, url: str) -> None:
        import pooch

        archive = folder.with_name(self.url.rsplit("/", 1)[1])
        with TemporaryDirectory(dir=folder.parent, prefix=".partial-") as scratch:
            origin = str(archive) if archive.exists() else url
            if not archive.exists():
                remedy = f"Fetch it another way and save it as {archive}, or set data.root."
                archive = download(url, Path(scratch, archive.name), remedy)
            if self.md5 and pooch.file_hash(str(archive), "md5") != self.md5:
                raise ZooError(f"{origin} is damaged: its MD5 is not {self.md5}. Fetch it again.")
            unpacked = Path(scratch, "unpacked")
            try:
                with zipfile.ZipFile(archive) as contents:
                    contents.extractall(unpacked)  # drops ".." and roots from the names
            except (zipfile.BadZipFile, zlib.error, EOFError) as error:
                raise ZooError(f"{origin} is damaged ({error}). Fetch it again.") from None
            for top in (unpacked, *unpacked.glob("*")):
                if all((top / name).is_file() for name in self.files):
                    top.rename(folder)
                    return
            raise ZooError(f"{origin} does not hold {', '.join(self.files)}.")


def download(url: str, path: Path, remedy: str) -> Path:
    import pooch

    say(f"Downloading {url}")
    pooch.get_logger().setLevel(logging.ERROR)
    try:
        return Path(pooch.retrieve(url, None, path.name, path.parent))
    except (OSError, ValueError) as error:
        raise ZooError(f"Could not download {url} ({type(error).__name__}). {remedy}") from error
