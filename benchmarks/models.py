"""Graphs a second, for zoo and its peers side by side.

python -m benchmarks.models [SUITE ...] [--only TEXT] [--steps N]
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import cache, lru_cache
from multiprocessing import get_context

import torch

from benchmarks.steps import Case, contender, seconds
from zoo.kernels import linear

BOTH = ("fp32", "bf16")
SUITES = {
    "small": [Case("graphormer_small", "pcqm", 256, p) for p in BOTH],
    "graphormers": [
        *(Case("graphormer", "pcqm", 256, p) for p in BOTH),
        *(Case("graphormer_slim", "zinc", 256, p) for p in BOTH),
        *(Case("graphormer_small", "molhiv", 128, p) for p in BOTH),
    ],
    "inference": [Case("graphormer_small", "pcqm", 256, p, inference=True) for p in BOTH],
    "baselines": [Case(model, "pcqm", 256, p) for model in ("gin_vn", "gcn", "gt") for p in BOTH],
    "sizes": [
        *(Case("graphormer_small", "pcqm", size, "bf16") for size in (1, 32, 1024)),
        Case("graphormer_small", "pcqm", 1, "fp32", inference=True),
        Case("graphormer_small", "qm9", 256, "bf16"),
        Case("graphormer_small", "large", 32, "bf16"),
    ],
    "thousand": [Case("graphormer_small", "thousand", 1, "bf16")],  # with an empty --peers
}


@cache
def best_product_rate(precision):
    """Multiplications a second, by the best route and shape."""
    dtype, rates = torch.bfloat16 if precision == "bf16" else torch.float32, []
    for width in (512, 1024):
        x, weight = torch.randn(4096, width).to(dtype), torch.randn(width, width).to(dtype)
        for product in (linear, torch.nn.functional.linear):
            rates += [len(x) * width**2 / seconds(product, x, weight) for _ in range(8)]
    return max(rates)


@cache
def process_of(name):
    """Each contender has its own, so that none runs with another's allocator settings."""
    return ProcessPoolExecutor(1, get_context("spawn"))


_contender = lru_cache(1)(contender)


def _step(case, name, rows):
    each = _contender(case, name)
    spent = seconds(each.step, each.prepare(rows))
    return spent, each.multiplications(rows) / best_product_rate(
        case.precision
    ) if name == "zoo" else 0


def compare(case, steps, names):
    """Each batch is new, and the contenders take turns on it. The first two only warm up."""
    batches = case.batches(2 + steps * (8 if case.batch_size <= 32 and case.data == "pcqm" else 1))
    spent, limit = dict.fromkeys(names, 0.0), 0.0
    for number, rows in enumerate(batches):
        for name in names:
            time, least = process_of(name).submit(_step, case, name, rows).result()
            if number >= 2:
                spent[name], limit = spent[name] + time, limit + least
    graphs, ours = case.batch_size * (len(batches) - 2), spent.pop("zoo")
    peers = ", ".join(f"{name} {graphs / time:,.4g}" for name, time in spent.items())
    ratio = f"{min(spent.values()) / ours:.2f}x" if spent else ""
    print(f"| {case} | {graphs / ours:,.4g} | {peers} | {ratio} | {limit / ours:.0%} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", default=["small"], help=", ".join(SUITES))
    parser.add_argument("--only", default="", help="cases whose name has this text")
    parser.add_argument("--steps", type=int, default=3)
    parser.add_argument("--peers", nargs="*", help="only these; two at once can exhaust memory")
    arguments = parser.parse_args()
    print("| Case | zoo | Peers | Ratio | Share of the limit |\n|:--|--:|:--|--:|--:|")
    for case in (case for suite in arguments.suites for case in SUITES[suite]):
        if arguments.only in str(case):
            peers = case.peers() if arguments.peers is None else arguments.peers
            compare(case, arguments.steps, ["zoo", *peers])
    for name in ("zoo", "dgl", "pyg", "transformers"):
        process_of(name).shutdown()
