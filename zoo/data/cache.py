"""Named arrays on disk: written once, in chunks, then memory-mapped."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from platformdirs import user_cache_path

from zoo.files import write_json

LAYOUT_VERSION = 1

Chunk = Mapping[str, np.ndarray]


def cache_root() -> Path:
    return Path(os.environ.get("ZOO_CACHE") or user_cache_path("zoo")).expanduser()


def digest(*sources: Path | np.ndarray | str) -> str:
    """A hash of the content of files, arrays and strings."""
    whole = hashlib.sha256()
    for source in sources:
        if isinstance(source, Path):
            with source.open("rb") as file:
                part = hashlib.file_digest(file, "sha256")
        elif isinstance(source, str):
            part = hashlib.sha256(source.encode(errors="surrogatepass"))
        else:
            part = hashlib.sha256(np.ascontiguousarray(source).data)
        whole.update(part.digest())
    return whole.hexdigest()[:32]


def cached(key: str, make: Callable[[], Iterable[Chunk]]) -> dict[str, np.ndarray]:
    """The arrays that `make` yields, joined by name. A missing or cut-off copy is rebuilt."""
    folder = cache_root() / "stores" / f"{key}-{LAYOUT_VERSION}"
    with suppress(OSError, ValueError):
        return _open(folder)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        with suppress(OSError, ValueError):  # another process may have built it meanwhile
            return _open(folder)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        _write(folder, make())
    return _open(folder)


def _write(folder: Path, chunks: Iterable[Chunk]) -> None:
    index: dict[str, Any] = {}
    for chunk in chunks:
        for name, array in chunk.items():
            entry = index.setdefault(
                name, {"dtype": array.dtype.str, "shape": [0, *array.shape[1:]]}
            )
            entry["shape"][0] += len(array)
            with (folder / name).open("ab") as file:
                file.write(array.astype(entry["dtype"], casting="safe").tobytes())
    for name in index:
        with (folder / name).open("rb+") as file:
            os.fsync(file.fileno())
    write_json(folder / "index.json", index)  # last, so it marks the rest as whole


def _open(folder: Path) -> dict[str, np.ndarray]:
    arrays = {}
    for name, entry in json.loads((folder / "index.json").read_text()).items():
        path, dtype = folder / name, np.dtype(entry["dtype"])
        if dtype.kind not in "iuf":
            raise ValueError(f"{path} is not numbers")
        mapped = np.memmap(path, dtype, "r") if path.stat().st_size else np.zeros(0, dtype)
        arrays[name] = np.asarray(mapped).reshape(entry["shape"])  # fails if the file was cut
    return arrays
