"""A run's folder: who may use it, and its checkpoint, log and result."""

import io
import json
import os
import pickle
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout

from zoo.errors import ZooError
from zoo.files import replacing, write_json, write_text
from zoo.recipe import FREE_KEYS, Job
from zoo.recipe_files import dump, flatten

FORMAT = 1
REPORTS = ("report.html", "split.csv", "unreadable.csv", "table.json")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise ZooError(f"Another process is using {folder}. Wait, or set another out.") from None
    try:
        yield
    finally:
        lock.release()


def refuse_other_files(folder: Path, names: Iterable[str]) -> None:
    for name in names:
        if (folder / name).exists():
            raise ZooError(
                f"{folder / name} is not this recipe's, and would be overwritten. Set another out."
            )


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.model = path, path / "model"
        self.identity, self.recipe = path / "run.json", path / "recipe.yaml"
        self.checkpoint, self.log = path / "checkpoint.pt", path / "metrics.jsonl"
        self.result = path / "result.json"

    def claim(self, recipe: Job, inputs: dict[str, str]) -> None:
        """Record what this run is, or refuse if the folder holds another's work.

        `inputs` are digests of what the recipe only names, such as the data.
        """
        keys = flatten(recipe.tree())
        ours = {
            k: v
            for k, v in keys.items()
            if k not in FREE_KEYS and not k.startswith(("pretrain", "ensemble"))
        }
        work = (self.checkpoint, self.model, self.result)
        if not self.identity.exists():
            refuse_other_files(
                self.path, [*(path.name for path in (*work, self.recipe, self.log)), *REPORTS]
            )
        elif any(path.exists() for path in work):
            return self._compare(ours, inputs)
        write_json(self.identity, {"format": FORMAT, "recipe": ours, "inputs": inputs})
        write_text(self.recipe, dump(recipe.tree()))

    def holds_a_single_run(self) -> bool:
        return self.checkpoint.exists() or (self.model / "model.safetensors").exists()

    def _compare(self, ours: dict[str, Any], inputs: dict[str, str]) -> None:
        stored = _read_json(self.identity)
        if stored["format"] > FORMAT:
            raise ZooError(f"{self.path} has format {stored['format']}. Upgrade zoo to open it.")
        theirs = stored["recipe"]
        keys = sorted(key for key in ours.keys() | theirs if ours.get(key) != theirs.get(key))
        changes = [f"{key} was {theirs.get(key)} and is now {ours.get(key)}" for key in keys]
        names = inputs.keys() | stored["inputs"]
        changes += [f"the {n} changed" for n in names if inputs.get(n) != stored["inputs"].get(n)]
        if changes:
            raise ZooError(
                f"{self.path} holds another run: {'; '.join(changes)}. "
                "Set out to another folder, or delete that one."
            )

    def read_result(self) -> dict[str, Any] | None:
        return _read_json(self.result) if self.result.exists() else None

    def write_checkpoint(self, state: dict[str, Any]) -> None:
        with self.log.open("ab") as log:
            os.fsync(log.fileno())
            state = state | {"log_bytes": log.tell()}
        buffer = io.BytesIO()  # torch would report a full disk as a RuntimeError
        torch.save(state, buffer)
        with replacing(self.checkpoint) as partial:
            partial.write_bytes(buffer.getbuffer())

    def resume(self) -> dict[str, Any] | None:
        """The last checkpoint, if any. The log is cut back to where it was then."""
        state = self._read_checkpoint() if self.checkpoint.exists() else None
        with self.log.open("ab") as log:
            log.truncate(min(state["log_bytes"], log.tell()) if state else 0)
        return state

    def _read_checkpoint(self) -> dict[str, Any]:
        try:
            with zipfile.ZipFile(self.checkpoint) as archive:
                if archive.testzip():  # torch writes checksums but does not read them
                    raise zipfile.BadZipFile
            return torch.load(self.checkpoint, "cpu", weights_only=True)
        except (zipfile.BadZipFile, pickle.UnpicklingError, RuntimeError, EOFError) as error:
            raise ZooError(
                f"The checkpoint {self.checkpoint} is damaged. Restore it, or delete it to start "
                "this run again."
            ) from error

    def append_to_log(self, record: dict[str, Any]) -> None:
        with self.log.open("a") as log:
            log.write(json.dumps(record) + "\n")

    def read_log(self) -> list[dict[str, Any]]:
        return list(map(json.loads, self.log.read_text().splitlines())) if self.log.exists() else []


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise ZooError(f"{path} is damaged. Delete it and run the same command again.") from error
