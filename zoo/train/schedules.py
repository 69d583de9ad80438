"""The learning rate. Schedules are fractions of the run, so a shortened run keeps its shape."""

from zoo.recipe import Train

FINAL_LR = 1e-9


def total_steps(train: Train, rows: int) -> int:
    return train.steps or max(
        round((train.epochs or 0) * steps_per_epoch(train, rows)), train.min_steps
    )


def steps_per_epoch(train: Train, rows: int) -> int:
    return -(-rows // train.batch_size)


def learning_rate(train: Train, step: int, total: int, plateaus: int = 0) -> float:
    """The rate at `step`, counted from 1, once validation has stalled `plateaus` times."""
    warmup = round(train.warmup * total)
    if step <= warmup:
        return train.lr * step / warmup
    if train.schedule == "linear" and total > 1:
        return FINAL_LR + (train.lr - FINAL_LR) * (total - step) / (total - warmup)
    if train.schedule == "step":
        return train.lr * train.decay_factor ** (
            (step - 1) // max(round(train.decay_every * total), 1)
        )
    return train.lr * train.decay_factor**plateaus
