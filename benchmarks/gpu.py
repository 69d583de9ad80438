"""Check and time the plain path, the Triton kernel and DGL's Graphormer on a GPU.

    python -m benchmarks.gpu

Its sizes are chosen to take a few minutes. It exits with an error if a check fails.
"""

import os
import sys
import time
from copy import deepcopy

import numpy as np
import torch

import zoo
from benchmarks.data import DATA, dataset
from benchmarks.steps import Case, Peer, Zoo, seconds
from zoo.kernels import Segments
from zoo.kernels.attention import plain_attention
from zoo.kernels.dropout import Dropout


def relative_error(got, want):
    return max(
        ((a.cpu() - b).abs().max() / b.abs().max().clamp(min=1)).item()
        for a, b in zip(got, want, strict=True)
    )


def triton_error(queries, keys, heads, channels, dropout, dtype, device):
    """The kernel's output and gradients against the plain form's on the CPU, with the same mask."""
    from zoo.kernels.attention_triton import TritonAttention

    segments, width = Segments(queries, keys, torch.from_numpy), heads * channels
    q, kv, d_out = (
        torch.randn(n, m).to(dtype)
        for n, m in [
            (segments.queries, width),
            (segments.keys, 2 * width),
            (segments.queries, width),
        ]
    )
    bias = torch.randn(segments.pairs, heads)
    exact = [x.double().requires_grad_() for x in (q, kv, bias)]
    inputs = [x.to(device).requires_grad_() for x in (q, kv, bias)]
    torch.manual_seed(1)
    want = plain_attention(*exact, segments, dropout)
    torch.manual_seed(1)
    segments = Segments(queries, keys, lambda array: torch.from_numpy(array).to(device))
    got = TritonAttention.apply(*inputs, segments, Dropout.draw(dropout))
    return relative_error(
        [got, *torch.autograd.grad(got, inputs, d_out.to(device))],
        [want, *torch.autograd.grad(want, exact, d_out.double())],
    )


def model_error(name, graphs, device):
    """Outputs and gradients on the device, against float64 on the CPU."""
    results, model = [], zoo.build(name, layers=2).eval()
    for copy in (deepcopy(model).to(device), model.double()):
        outputs = copy(graphs)
        outputs.mean().backward()
        results.append([outputs, *(p.grad for p in copy.parameters() if p.grad is not None)])
    return relative_error(*results)


def checks(device):
    sizes, graphs = np.array([1, 2, 7, 33, 150]), dataset("qm9").store.batch(np.arange(32) * 300)
    for dtype, tolerance in [(torch.float32, 1e-4), (torch.bfloat16, 3e-2)]:
        for queries in (sizes, sizes * 0 + 1):
            yield (
                f"kernel, {dtype}",
                triton_error(queries, sizes, 32, 24, 0.1, dtype, device),
                tolerance,
            )
    for name in sorted(set(zoo.list_models()) - {"attentive_fp"}):
        yield name, model_error(name, graphs, device), 2e-3


def zoo_rate(case, steps):
    """Through the trainer's loader. After the warm-up, any wait for the device is an error."""
    learner = Zoo(case).learner
    for step, work in enumerate(learner.batches(0, range(10 + steps))):
        if step == 10:
            torch.cuda.synchronize()
            torch.cuda.set_sync_debug_mode("error")
            graphs, began = 0, time.perf_counter()
        learner.step(work, 1e-5)
        graphs = graphs + len(work[0]) if step >= 10 else 0
    torch.cuda.set_sync_debug_mode("default")
    torch.cuda.synchronize()
    return graphs / (time.perf_counter() - began)


def peer_rate(case, steps):
    peer = Peer(case, "dgl")
    times = [seconds(peer.step, peer.prepare(rows)) for rows in case.batches(2 + steps)]
    return case.batch_size * steps / sum(times[2:])


if __name__ == "__main__":
    if not torch.cuda.is_available():
        sys.exit("This needs a CUDA device.")
    print(torch.cuda.get_device_name(), "torch", torch.__version__)
    failed = False
    for name, error, tolerance in checks("cuda"):
        failed |= not error < tolerance
        print(f"{'ok' if error < tolerance else 'FAILED':8}{name}: {error:.1e}")
    for model in ("graphormer_small", "graphormer"):
        case = Case(model, "pcqm" if DATA.exists() else "qm9", 1024, "bf16", device="cuda")
        rates = {"dgl": peer_rate(case, 5)}
        for path, switch in [("plain", "0"), ("triton", "1")]:
            os.environ["ZOO_TRITON"] = switch
            rates[path] = zoo_rate(case, 100)
        print(case, *(f"{name} {rate:,.0f} graphs/s" for name, rate in rates.items()), sep=" | ")
    sys.exit(failed)
