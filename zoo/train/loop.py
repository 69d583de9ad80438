"""The training loop: restore, step, validate, save."""

import time
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import torch
from lightning_fabric.loggers import TensorBoardLogger
from torch import Tensor

from zoo.errors import Interrupted, ZooError
from zoo.models import saving
from zoo.processes import deferred_signals
from zoo.progress import Bar, progress, say
from zoo.train.devices import gather, on_first_rank
from zoo.train.folder import RunFolder
from zoo.train.learner import Learner
from zoo.train.metrics import LOWER_IS_BETTER, score
from zoo.train.schedules import learning_rate, steps_per_epoch, total_steps

CHECKPOINT_SECONDS = 120  # unless train.checkpoint_every is set
SYNC_STEPS = 20  # how often a GPU or several processes stop to check losses and signals


@dataclass
class Status:
    """With the learner's state and the best weights, all that a run needs in order to resume."""

    step: int = 0
    seconds: float = 0.0
    best: float | None = None
    best_step: int = 0
    since_best: int = 0  # validations
    since_decay: int = 0
    plateaus: int = 0
    stopped_early: bool = False
    unlogged: list[float] = field(default_factory=list)  # losses


class Trainer:
    def __init__(self, learner: Learner, folder: RunFolder, seed: int) -> None:
        self.learner, self.folder, self.seed = learner, folder, seed
        self.fabric, self.train, self.task = learner.fabric, learner.train, learner.task
        rows = len(learner.data.rows("train"))
        self.total = total_steps(self.train, rows)
        self.eval_every = self.train.eval_every or steps_per_epoch(self.train, rows)
        self.status = Status()
        self.best_weights: dict[str, Tensor] = {}
        self.unchecked: list[Tensor] = []  # each step's [loss, gradient norm]
        self.tensorboard = None
        if self.train.tensorboard:
            self.tensorboard = TensorBoardLogger(folder.path, "tensorboard", version="")

    def fit(self) -> Status:
        """Train to the end, and leave the best weights in the model and in the folder."""
        if state := on_first_rank(self.fabric, self.folder.resume):
            self.learner.load_state_dict(state["learner"])
            self.status, self.best_weights = Status(**state["status"]), state["best"]
            say(f"Resuming after step {self.status.step:,}.")
        self.began = self.saved_at = time.monotonic()
        self.began -= self.status.seconds
        with (
            deferred_signals() as signals,
            progress("step", self.total, "graphs", self.status.step) as bar,
        ):
            self._loop(signals, bar)
        self.learner.judged.load_state_dict(self.best_weights)
        on_first_rank(self.fabric, self._save_model)
        if self.tensorboard:
            self.tensorboard.finalize("success")
        return self.status

    def _loop(self, signals: list[int], bar: Bar) -> None:
        status, train, fabric = self.status, self.train, self.fabric
        sync_every = 1 if fabric.world_size == 1 and fabric.device.type == "cpu" else SYNC_STEPS
        steps = range(status.step, 0 if status.stopped_early else self.total)
        for work in self.learner.batches(self.seed, steps):
            step = status.step = status.step + 1
            self._seed_step()
            self.unchecked.append(self.learner.step(work, self._lr()))
            self.learner.update_average(step, self.total)
            if step == steps.start + 1:  # it may have compiled the kernels
                bar.skip(1)
            else:
                bar.advance(1, len(work[0]))
            due = step % self.eval_every == 0 and step >= train.eval_from * self.total
            validate = due or step == self.total
            log = validate or step % train.log_every == 0
            save = bool(train.checkpoint_every and step % train.checkpoint_every == 0)
            if not (log or save or step % sync_every == 0):
                continue
            self._check_losses()
            if log:
                self._log(bar, validate)
            overdue = time.monotonic() - self.saved_at > CHECKPOINT_SECONDS
            signal, overdue = max(gather(fabric, (max(signals, default=0), overdue)))
            finished = status.stopped_early or step == self.total
            if save or signal or finished or (overdue and not train.checkpoint_every):
                on_first_rank(fabric, self._save_checkpoint)
            if signal:
                raise Interrupted(signal, f"Saved a checkpoint at step {step:,}.")
            if finished:
                return

    def _lr(self) -> float:
        return learning_rate(self.train, self.status.step, self.total, self.status.plateaus)

    def _seed_step(self) -> None:
        """Randomness derives from (seed, step), so resuming needs no generator's state."""
        entropy = [self.seed, self.status.step, self.fabric.global_rank + 1]
        seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
        torch.default_generator.manual_seed(seed)
        if self.fabric.device.type == "cuda":
            torch.cuda.manual_seed(seed)

    def _check_losses(self) -> None:
        """Runs before anything is saved, so only good states are."""
        values: Any = self.fabric.all_reduce(torch.stack(self.unchecked))
        self.unchecked = []
        for step, (loss, norm) in enumerate(values.tolist(), self.status.step - len(values) + 1):
            self._require_finite({"loss": loss, "gradient": norm}, step)
            self.status.unlogged.append(loss)

    def _require_finite(self, values: dict[str, float], step: int) -> None:
        for name, value in values.items():
            if not np.isfinite(value):
                raise ZooError(
                    f"Training diverged: the {name} was {value} at step {step:,}. What was saved "
                    f"in {self.folder.path} is from before that. Lower train.lr, or set train.clip."
                )

    def _log(self, bar: Bar, validate: bool) -> None:
        status = self.status
        values = {"loss": float(np.mean(status.unlogged)), "lr": self._lr()}
        status.unlogged = []
        if validate:
            values[f"valid_{self.task.metric}"] = self._validate()
        bar.note = f"  loss {values['loss']:.4f}"
        if status.best is not None:
            bar.note += f"  best {self.task.metric} {status.best:.4f}"
        record = {"step": status.step, **values, "seconds": round(time.monotonic() - self.began, 2)}
        on_first_rank(self.fabric, lambda: self.folder.append_to_log(record))
        if self.tensorboard:
            self.tensorboard.log_metrics(values, status.step)

    def _validate(self) -> float:
        status, train, data = self.status, self.train, self.learner.data
        rows = data.rows("valid")
        value = score(data.labels[rows], self.learner.predict(rows), self.task.metric)
        self._require_finite({"validation score": value}, status.step)
        sign = 1 if self.task.metric in LOWER_IS_BETTER else -1
        status.since_best, status.since_decay = status.since_best + 1, status.since_decay + 1
        if status.best is None or sign * value < sign * status.best:
            status.best, status.best_step = value, status.step
            status.since_best = status.since_decay = 0
            weights = self.learner.judged.state_dict()
            self.best_weights = {name: w.to("cpu", copy=True) for name, w in weights.items()}
        if train.schedule == "plateau" and status.since_decay > train.patience:
            status.plateaus, status.since_decay = status.plateaus + 1, 0
            status.stopped_early = train.lr * train.decay_factor**status.plateaus < train.min_lr
        if train.early_stop and status.since_best >= train.early_stop:
            status.stopped_early = True
        return value

    def _save_checkpoint(self) -> None:
        self.status.seconds = time.monotonic() - self.began
        state = {"learner": self.learner.state_dict(), "best": self.best_weights}
        self.folder.write_checkpoint(state | {"status": asdict(self.status)})
        if self.best_weights:
            self._save_model()
        self.saved_at = time.monotonic()

    def _save_model(self) -> None:
        config = {"model": self.learner.model.spec, "task": asdict(self.task)}
        saving.write(self.folder.model, config, self.best_weights)
