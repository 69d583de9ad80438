"""A training step or a forward pass, for zoo and for each peer, on the same batches."""

import time
from importlib.util import find_spec
from typing import NamedTuple

import dgl
import numpy as np
import torch

import zoo
from benchmarks.data import dataset
from benchmarks.peers import gnns, graphormers
from zoo.recipe import Train
from zoo.registry import lookup
from zoo.train.devices import start_fabric
from zoo.train.learner import Learner
from zoo.train.tasks import Task


class Case(NamedTuple):
    model: str
    data: str
    batch_size: int
    precision: str
    inference: bool = False
    device: str = "cpu"

    def __str__(self):
        work = "inference" if self.inference else "training"
        return f"{self.model} {work}, {self.data} x {self.batch_size}, {self.precision}"

    def batches(self, count):
        rows, random = dataset(self.data).rows("train"), np.random.default_rng(0)
        return [
            random.choice(rows, self.batch_size, self.batch_size > len(rows)) for _ in range(count)
        ]

    def autocast(self):
        return torch.autocast(self.device, torch.bfloat16, enabled=self.precision == "bf16")

    def peers(self):
        if self.model in gnns.MODELS:
            return ["dgl", *["pyg"] * bool(find_spec("torch_geometric"))]
        return ["dgl", *["transformers"] * bool(find_spec("transformers"))]


class Zoo:
    """The trainer's own step. Unlike the peers', its time includes building the batch."""

    def __init__(self, case):
        self.case, self.data = case, dataset(case.data)
        self.model = zoo.build(case.model, self.data.features)
        train = Train(
            steps=1, batch_size=case.batch_size, precision=case.precision, accelerator=case.device
        )
        task = Task.of(self.data)
        self.learner = Learner(start_fabric(train, False), self.model, self.data, task, train)
        self.model.train(not case.inference)

    def prepare(self, rows):
        return rows

    def step(self, rows):
        pieces = self.learner.loader.build(rows)
        if not self.case.inference:
            return self.learner.step((rows, pieces), 1e-5)
        with torch.no_grad(), self.case.autocast():
            return [self.model(batch) for _, batch in pieces]

    def multiplications(self, rows):
        """In this step's linear maps: once for the forward pass, twice for the backward."""
        counts = []
        linears = [m for m in self.model.modules() if isinstance(m, torch.nn.Linear)]
        count = lambda module, x, _: counts.append(len(x[0]) * module.weight.numel())  # noqa: E731
        hooks = [module.register_forward_hook(count) for module in linears]
        with torch.no_grad(), self.case.autocast():
            self.model(self.data.store.batch(rows))
        for hook in hooks:
            hook.remove()
        return sum(counts) * (1 if self.case.inference else 3)


class Peer:
    def __init__(self, case, library):
        self.case, self.data, self.preset = case, dataset(case.data), lookup("model", case.model)
        if case.model in gnns.MODELS:
            self.library = {"dgl": gnns.Dgl, "pyg": gnns.Pyg}[library]
            self.model = gnns.MODELS[case.model](self.library)
        else:
            make = (
                graphormers.DglGraphormer if library == "dgl" else graphormers.HuggingFaceGraphormer
            )
            sizes = [self.preset[key] for key in ("layers", "width", "heads")]
            self.hops = self.preset.get("hops", 5)
            self.model = make(
                *sizes, self.hops, self.preset["node_rows"], len(self.data.features.edges)
            )
        self.model.to(case.device).train(not case.inference)
        self.optimizer = torch.optim.AdamW(self.model.parameters(), 1e-5, fused=True)

    def prepare(self, rows):
        graphs = dgl.unbatch(self.data.store.batch(rows))
        labels = torch.tensor(self.data.labels[rows], dtype=torch.float32, device=self.case.device)
        if self.case.model in gnns.MODELS:
            return self.library(gnns.dgl_input(graphs, self.case.model == "gt")), labels
        batch = graphormers.collate(graphs, self.hops)
        return {name: tensor.to(self.case.device) for name, tensor in batch.items()}, labels

    def step(self, prepared):
        batch, labels = prepared
        with torch.set_grad_enabled(not self.case.inference), self.case.autocast():
            outputs = self.model(batch)
        if not self.case.inference:
            (outputs.float() - labels).abs().mean().backward()
            self.optimizer.step()
            self.optimizer.zero_grad()


def contender(case, name):
    return Zoo(case) if name == "zoo" else Peer(case, name)


def seconds(work, *args):
    wait = torch.cuda.synchronize if torch.cuda.is_available() else lambda: None
    wait()
    began = time.perf_counter()
    work(*args)
    wait()
    return time.perf_counter() - began
