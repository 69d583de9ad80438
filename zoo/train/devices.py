"""Devices, precision and processes."""

import atexit
import gc
import json
import logging
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import torch
from lightning_fabric import Fabric
from lightning_fabric.plugins import MixedPrecision, Precision
from lightning_fabric.plugins.environments import LightningEnvironment
from lightning_fabric.strategies import DDPStrategy

from zoo.errors import Interrupted, ZooError
from zoo.processes import deferred_signals
from zoo.recipe import Recipe, Train
from zoo.recipe_files import dump

T = TypeVar("T")


def launched_processes() -> tuple[int, int]:
    """(processes in all, machines), as torchrun or srun started them."""
    env = os.environ
    if "TORCHELASTIC_RUN_ID" in env:
        return int(env["WORLD_SIZE"]), int(env["WORLD_SIZE"]) // int(env["LOCAL_WORLD_SIZE"])
    return int(env.get("SLURM_STEP_NUM_TASKS", 1)), int(env.get("SLURM_STEP_NUM_NODES", 1))


def start_fabric(train: Train, native_dgl: bool) -> Fabric:
    logging.getLogger("lightning_fabric").setLevel(logging.ERROR)
    accelerator, precision = choose_hardware(train, native_dgl)
    plugins: list[Any] = [Precision()]
    if precision != "fp32":
        plugins = [MixedPrecision("bf16-mixed" if precision == "bf16" else "16-mixed", accelerator)]
    processes, machines = launched_processes()
    if processes == 1:
        return Fabric(
            accelerator=accelerator, devices=1, plugins=[*plugins, LightningEnvironment()]
        )
    strategy = DDPStrategy(find_unused_parameters=True, gradient_as_bucket_view=True)
    layout: Any = {"devices": processes // machines, "num_nodes": machines}
    fabric = Fabric(accelerator=accelerator, strategy=strategy, plugins=plugins, **layout)
    fabric.launch()
    atexit.register(_leave_process_group)
    return fabric


def _leave_process_group() -> None:
    """Its threads must end before the interpreter does, and DDP's wrappers keep them alive."""
    gc.collect()
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()


def choose_hardware(train: Train, native_dgl: bool) -> tuple[str, str]:
    if native_dgl:
        if train.accelerator == "cuda" or train.precision not in ("auto", "fp32"):
            raise ZooError("This model computes with DGL, which needs accelerator cpu and fp32.")
        return "cpu", "fp32"
    gpus = torch.cuda.device_count()
    on_gpu = train.accelerator == "cuda" or (train.accelerator == "auto" and gpus > 0)
    if on_gpu and gpus < train.devices:
        raise ZooError(f"The recipe asks for {train.devices} CUDA devices; torch finds {gpus}.")
    precision: str = train.precision
    if precision == "auto":  # bf16 where the hardware multiplies in it
        native = (
            torch.cuda.is_bf16_supported(False) if on_gpu else torch.cpu._is_avx512_bf16_supported()
        )
        precision = "bf16" if native else "fp32"
    return "cuda" if on_gpu else "cpu", precision


def on_first_rank(fabric: Fabric, work: Callable[[], T]) -> T:
    """Let one process do it, and give every process the result or the error."""
    if fabric.world_size == 1:
        return work()
    result: Any = None
    if fabric.is_global_zero:
        try:
            result = work()
        except (ZooError, OSError) as error:
            result = error
    result = fabric.broadcast(result)
    if isinstance(result, Exception):
        raise result
    return result


def gather(fabric: Fabric, value: T) -> list[T]:
    if fabric.world_size == 1:
        return [value]
    values: list[Any] = [None] * fabric.world_size
    torch.distributed.all_gather_object(values, value)
    return values


def run_in_processes(recipe: Recipe) -> None:
    """Start a process for each device, as torchrun would, and wait for them.

    Fabric's own launcher repeats the whole command, which a table or a notebook cannot allow.
    """
    count = recipe.train.devices
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    shared = {"OMP_NUM_THREADS": max(torch.get_num_threads() // count, 1), **os.environ}
    shared |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "TORCHELASTIC_RUN_ID": "zoo"}
    shared |= {"WORLD_SIZE": count, "LOCAL_WORLD_SIZE": count, "GROUP_RANK": 0}
    with TemporaryDirectory() as scratch, deferred_signals() as received:
        file, error_file = Path(scratch, "recipe.yaml"), Path(scratch, "error")
        file.write_text(dump(recipe.tree()), encoding="utf-8")
        command: list[Any] = [
            sys.executable,
            "-m",
            "zoo.train.worker",
            file,
            error_file,
            str(os.getpid()),
        ]
        environments = (shared | {"RANK": rank, "LOCAL_RANK": rank} for rank in range(count))
        workers = [
            subprocess.Popen(command, env={name: str(value) for name, value in env.items()})
            for env in environments
        ]
        codes = _wait(workers, received)
        errors = error_file.read_bytes().splitlines() if error_file.exists() else []
    message = json.loads(errors[0]) if errors else ""
    if received:
        raise Interrupted(received[0], message)
    if any(codes):
        raise ZooError(message or f"A training process failed; their exit statuses were {codes}.")


def _wait(workers: list[subprocess.Popen[bytes]], received: list[int]) -> list[int]:
    """Pass a signal on once. If one worker fails, the rest would wait for it for ever."""
    forwarded = False
    try:
        while None in (codes := [worker.poll() for worker in workers]) and not any(codes):
            if received and not forwarded:
                forwarded = True
                for worker in workers:
                    worker.send_signal(signal.SIGTERM)
            time.sleep(0.1)
    finally:
        for worker in workers:
            worker.kill()
    return [worker.wait() for worker in workers]
