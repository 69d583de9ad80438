"""Every kernel against its plain form, gradients and dropout included, at odd sizes."""

import numpy as np
import pytest
import torch

from zoo.kernels import (
    BatchNorm,
    DropoutLayer,
    Links,
    Segments,
    add_norm,
    attention,
    gather_add,
    linear,
    neighbour_attention,
    relu_messages,
    take,
)
from zoo.kernels.attention import plain_attention
from zoo.kernels.dropout import Dropout
from zoo.kernels.gather import plain_gather_add
from zoo.kernels.neighbour_attention import plain_neighbour_attention
from zoo.kernels.norm import plain_add_norm
from zoo.kernels.relu_messages import plain_relu_messages

dtypes = pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])


@pytest.fixture(autouse=True)
def _two_threads():
    """The other tests use one."""
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(1)


def results(operation, inputs, *settings):
    """The outputs, then the inputs' gradients for a fixed random loss."""
    inputs = [x.detach().requires_grad_() for x in inputs]
    torch.manual_seed(1)
    outputs = operation(*inputs, *settings)
    outputs = outputs if isinstance(outputs, tuple) else (outputs,)
    loss = sum((out.double() * torch.randn(out.shape).bfloat16()).sum() for out in outputs)
    return [*outputs, *torch.autograd.grad(loss, inputs)]


def assert_agree(fast, plain, inputs, *settings, tolerance=2e-5):
    tolerance = 2e-2 if any(x.dtype == torch.bfloat16 for x in inputs) else tolerance
    expected = results(plain, [x.double() for x in inputs], *settings)
    for got, want in zip(results(fast, inputs, *settings), expected, strict=True):
        scale = max(1.0, want.abs().max().item()) if want.numel() else 1.0
        torch.testing.assert_close(got.double(), want.double(), atol=tolerance * scale, rtol=0)


def attention_inputs(queries, keys, heads, channels, dtype):
    segments = Segments(np.array(queries), np.array(keys), torch.from_numpy)
    q = torch.randn(segments.queries, heads * channels).to(dtype)
    kv = torch.randn(segments.keys, 2 * heads * channels).to(dtype)
    return [q, kv, 2 * torch.randn(segments.pairs, heads)], segments


@dtypes
@pytest.mark.parametrize("dropout", [0.0, 0.3])
@pytest.mark.parametrize(("heads", "channels"), [(1, 1), (3, 5), (8, 10), (19, 2), (32, 16)])
@pytest.mark.parametrize("queries", [[1, 2, 7, 33, 70, 4], [1] * 6])
def test_attention(queries, heads, channels, dropout, dtype):
    inputs, segments = attention_inputs(queries, [1, 2, 7, 33, 70, 4], heads, channels, dtype)
    assert_agree(attention, plain_attention, inputs, segments, dropout)


def test_plain_attention_is_torchs_on_one_graph():
    (q, kv, bias), segments = attention_inputs([5], [5], 3, 4, torch.float32)
    by_head = [x.view(5, 4, 3).permute(2, 0, 1) for x in (q, *kv.chunk(2, dim=1))]
    mask = bias.view(5, 5, 3).permute(2, 0, 1)
    want = torch.nn.functional.scaled_dot_product_attention(*by_head, attn_mask=mask)
    got = plain_attention(q, kv, bias, segments)
    torch.testing.assert_close(got, want.permute(1, 2, 0).flatten(1))


def test_attention_masks_with_minus_infinity_and_keeps_nan():
    (q, kv, bias), segments = attention_inputs([3, 2], [3, 2], 4, 4, torch.float32)
    bias[1] = -torch.inf
    assert_agree(attention, plain_attention, [q, kv, bias], segments)
    bias[0] = torch.nan
    assert attention(q, kv, bias, segments).isnan().all(dim=1).tolist() == [True] + [False] * 4


@dtypes
@pytest.mark.parametrize("dropout", [0.0, 0.3])
@pytest.mark.parametrize(("rows", "width"), [(1, 3), (37, 80), (5, 131)])
def test_add_norm(rows, width, dropout, dtype):
    x, update = torch.randn(rows, width) + 3, torch.randn(rows, width).to(dtype)
    inputs = [x, update, torch.randn(width), torch.randn(width)]
    assert_agree(add_norm, plain_add_norm, inputs, dropout, dtype)


@dtypes
@pytest.mark.parametrize(("links", "width"), [(0, 4), (50, 1), (300, 77)])
def test_gathering(links, width, dtype):
    x, table = torch.randn(23, width).to(dtype), torch.randn(5, width)
    source, target, types = (torch.randint(n, (links,)) for n in (23, 23, 5))
    assert_agree(gather_add, plain_gather_add, [x], source, target, 31)
    assert_agree(take, lambda x, index: x[index], [x], source)
    edges = Links(source, target, types, torch.rand(links))
    assert_agree(relu_messages, plain_relu_messages, [x, torch.randn(1), table], edges)


@dtypes
@pytest.mark.parametrize(("links", "heads", "channels"), [(0, 2, 2), (90, 8, 8), (60, 19, 3)])
def test_neighbour_attention(links, heads, channels, dtype):
    nodes, edges = 2 * torch.randn(23, 3 * heads * channels), torch.randn(links, heads * channels)
    ends = torch.randint(23, (2, links))
    inputs = [nodes.to(dtype), edges.to(dtype)]
    assert_agree(neighbour_attention, plain_neighbour_attention, inputs, *ends, heads)


@dtypes
@pytest.mark.parametrize("relu", [False, True])
def test_batch_norm(relu, dtype):
    fast, plain = BatchNorm(67, relu), BatchNorm(67, relu).double()
    plain.forward = plain.plain

    def using(module):
        return lambda x, w, b: torch.func.functional_call(module, {"weight": w, "bias": b}, x)

    x = (3 * torch.randn(4001, 67) + 20).to(dtype)
    assert_agree(using(fast), using(plain), [x, torch.randn(67), torch.randn(67)])
    for ours, theirs in zip(fast.buffers(), plain.buffers(), strict=True):
        torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=0, check_dtype=False)


@pytest.mark.parametrize("source", [[0, 3], [-1, 0], [0]])
def test_links_out_of_range_are_refused(source):
    with pytest.raises(IndexError):
        gather_add(torch.ones(3, 2), torch.tensor(source), torch.tensor([0, 1]), 2)


@pytest.mark.parametrize(
    "shape", [(3, 5, 7), (1031, 67, 129), (300, 600, 81), (1299, 17, 47), (200, 64, 64)]
)
def test_linear(shape):
    rows, inputs, outputs = shape
    tensors = [torch.randn(rows, inputs), torch.randn(outputs, inputs), torch.randn(outputs)]
    assert_agree(linear, torch.nn.functional.linear, tensors)
    assert_agree(linear, torch.nn.functional.linear, tensors[:2])
    for x in (tensors[0], tensors[0].bfloat16()):
        with torch.autocast("cpu", torch.bfloat16):  # which leaves the float64 reference alone
            assert linear(x, *tensors[1:]).dtype == torch.bfloat16
            assert_agree(linear, torch.nn.functional.linear, [x, *tensors[1:]], tolerance=2e-2)


@dtypes
@pytest.mark.parametrize(("rows", "width"), [(0, 4), (1, 3), (37, 80), (5, 131)])
def test_dropout_layer(rows, width, dtype):
    layer, x = DropoutLayer(0.3), torch.randn(width, rows).to(dtype).T
    assert_agree(layer, lambda x: Dropout.draw(0.3).apply(x), [x])
    assert layer.eval()(x) is x


def test_dropout_masks_have_the_rate_and_are_independent():
    like = torch.empty(1_000_000)
    first, second = (Dropout(seed, round(0.1 * 2**24)).mask(like).float() for seed in (7, 8))
    assert first.mean().item() == pytest.approx(0.9, abs=1e-3)
    shifted = [first, second, *(mask.roll(n) for mask in (first, second) for n in (1, 32, 512))]
    assert (torch.stack(shifted).corrcoef() - torch.eye(8)).abs().max() < 5e-3
