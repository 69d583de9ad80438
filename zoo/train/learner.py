"""A model with its optimiser on a device: one step of training, and predictions for scoring."""

from collections.abc import Iterable, Iterator
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from lightning_fabric import Fabric
from torch import Tensor

from zoo.data.dataset import Dataset
from zoo.data.loader import Loader, Piece, shuffled_batches
from zoo.models import Model
from zoo.recipe import Train
from zoo.train.devices import choose_hardware, gather
from zoo.train.evaluation import model_outputs
from zoo.train.flag import perturbations
from zoo.train.optimizers import make_optimizers
from zoo.train.tasks import Task

Work = tuple[np.ndarray, list[Piece]]  # a global batch's rows, and this process's pieces of it


class Learner:
    def __init__(self, fabric: Fabric, model: Model, data: Dataset, task: Task, train: Train):
        self.fabric, self.model, self.data, self.task, self.train = fabric, model, data, task, train
        # What is validated and saved: the model itself, or a moving average of it
        self.judged = deepcopy(model).to(fabric.device) if train.average else model
        self.wrapped = fabric.setup_module(model)
        self.loader = Loader(data.store, model, train.max_pairs, train.accumulate, train.workers)
        self.optimizers = make_optimizers(model, train, choose_hardware(train, model.native_dgl)[1])
        self.scaler = getattr(fabric.strategy.precision, "scaler", None)  # in fp16 only

    def batches(self, seed: int, steps: range) -> Iterator[Work]:
        train, rows = self.train, self.data.rows("train")
        whole, again = (shuffled_batches(rows, train.batch_size, seed, steps) for _ in range(2))
        # A process with no rows must still take part, so it borrows one, which gets no weight.
        shards = (shard if len(shard := self._shard(batch)) else batch[:1] for batch in again)
        return zip(whole, self.loader(shards), strict=True)

    def _shard(self, rows: np.ndarray) -> np.ndarray:
        return np.array_split(rows, self.fabric.world_size)[self.fabric.global_rank]

    def step(self, work: Work, lr: float) -> Tensor:
        """Update the weights. Returns [this process's loss, the gradient's norm]."""
        rows, pieces = work
        flag, passes = self.train.flag, self.train.flag.passes if self.train.flag else 1
        labelled = max(int((~np.isnan(self.data.labels[rows])).sum()), 1)
        # DDP averages over the processes, and the loss is a mean over the whole batch's labels.
        weight = self.fabric.world_size / labelled / passes * bool(len(self._shard(rows)))
        left, total = len(pieces) * passes, torch.zeros((), device=self.fabric.device)
        for piece_rows, batch in pieces:
            labels = batch.put(self.task.encode(self.data.labels[piece_rows]))
            deltas: Iterable[Any] = perturbations(flag, batch, self.model.width) if flag else [None]
            for delta in deltas:
                left -= 1
                with self.fabric.no_backward_sync(self.wrapped, enabled=left > 0):
                    outputs = self.wrapped(batch, delta)
                    loss = self.task.summed_loss(outputs, labels, self.train.loss) * weight
                    self.fabric.backward(loss)
                total += loss.detach()
        return torch.stack([total, self._update(lr)])

    def _update(self, lr: float) -> Tensor:
        for optimizer in self.optimizers:
            optimizer.param_groups[0]["lr"] = lr
            if self.scaler:
                self.scaler.unscale_(optimizer)
        trained = [p for p in self.model.parameters() if p.grad is not None]
        norm = torch.nn.utils.get_total_norm([p.grad for p in trained], foreach=True)  # type: ignore[misc]
        if self.train.clip:
            torch.nn.utils.clip_grads_with_norm_(trained, self.train.clip, norm, foreach=True)
        for optimizer in self.optimizers:
            self.scaler.step(optimizer) if self.scaler else optimizer.step()
            optimizer.zero_grad()
        if self.scaler:  # it skips a step that overflowed, which is no divergence
            self.scaler.update()
            return norm.nan_to_num(0, 0)
        return norm

    @torch.no_grad()
    def update_average(self, step: int, total: int) -> None:
        if self.judged is not self.model:
            horizon = max(min(step / 3, self.train.average * total), 1)  # short at first
            ours, theirs = (
                [x for x in (*model.parameters(), *model.buffers()) if x.is_floating_point()]
                for model in (self.judged, self.model)
            )
            torch._foreach_lerp_(ours, theirs, 1 / horizon)

    def predict(self, rows: np.ndarray) -> np.ndarray:
        """Each process takes a share of the rows, and all get the whole result."""
        if self.fabric.world_size > 1:
            for buffer in self.judged.buffers():  # batch norm's statistics differ between them
                torch.distributed.broadcast(buffer, 0)
        shard, train = self._shard(rows), self.train
        outputs = model_outputs(self.judged, self.data.store, shard, train.max_pairs, train.workers)
        self.model.train()
        return self.task.decode(torch.cat(gather(self.fabric, outputs)))

    def state_dict(self) -> dict[str, Any]:
        return {
            "model": self.model.state_dict(),
            "judged": self.judged.state_dict(),
            "optimizers": [optimizer.state_dict() for optimizer in self.optimizers],
            "scaler": self.scaler.state_dict() if self.scaler else None,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.model.load_state_dict(state["model"])
        self.judged.load_state_dict(state["judged"])
        for optimizer, saved in zip(self.optimizers, state["optimizers"], strict=True):
            optimizer.load_state_dict(saved)
        if self.scaler and state["scaler"]:
            self.scaler.load_state_dict(state["scaler"])
