"""Run a network's linear layers in 8-bit integers. Importing this imports PyTorch.

Each token is rounded on a scale of its own, and integer sums are exact, so that nothing depends on
the rest of a batch. PyTorch's own dynamic quantisation has one scale for the batch.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from dfuzzy.solvers.eight_bits import dequantize_products, quantize_rows

_FAINT = 1e-6
_LEAST_COSINE = 0.9


def quantize(model: Any, probe: Callable[[], Any]) -> None:
    """Change `model` in place. `probe` runs it for some features, which shows its inputs' sizes."""
    sizes: dict[Any, Any] = {}

    def note(layer: Any, inputs: tuple[Any, ...]) -> None:
        sizes[layer] = _root_mean_squares(inputs[0].flatten(0, -2))

    layers = [layer for layer in model.modules() if type(layer) is torch.nn.Linear]
    hooks = [layer.register_forward_pre_hook(note) for layer in layers]
    with torch.inference_mode():
        exact = torch.as_tensor(probe())
        for hook in hooks:
            hook.remove()
        for layer, size in sizes.items():
            layer.forward = _Linear(layer.weight, layer.bias, size)
        if torch.cosine_similarity(exact, torch.as_tensor(probe())).min() < _LEAST_COSINE:
            raise ValueError('8 bits would ruin its features; give `precision="float32"`')


class _Linear:
    def __init__(self, weights: Any, bias: Any, sizes: Any) -> None:
        # A few inputs are far larger than the rest. As in SmoothQuant (Xiao et al. 2023), the
        # weights take over half of that spread.
        gains = (_root_mean_squares(weights) / sizes).sqrt()
        # Without VNNI, the products of two neighbouring weights are added in 16 bits. oneDNN keeps
        # to these pairs only if the width is a multiple of 4.
        weights = torch.nn.functional.pad(weights / gains, (0, -len(gains) % 4))
        pairs = weights[:, ::2] + weights[:, 1::2]
        steps = torch.hstack([weights, pairs]).abs().amax(1).clamp_min(_FAINT) / 127
        codes = (weights / steps[:, None]).round()
        self._gains, self._padded_width = gains.numpy(), codes.shape[1]
        self._multiply, self._byte = _multiplier(codes.to(torch.int8))
        bias = torch.zeros(len(steps)) if bias is None else bias.detach()
        self._units = steps.numpy(), (codes.sum(1) * steps).numpy(), bias.numpy()

    def __call__(self, inputs: Any) -> Any:
        rows = np.ascontiguousarray(inputs.numpy()).reshape(-1, len(self._gains))
        codes: Any = np.empty((len(rows), self._padded_width), self._byte)
        scales = np.empty((len(rows), 2), np.float32)
        quantize_rows(rows, self._gains, codes, scales)
        products = self._multiply(torch.from_numpy(codes)).numpy()
        dequantize_products(products, scales, *self._units)
        return torch.from_numpy(products.view(np.float32)).unflatten(0, inputs.shape[:-1])


def _multiplier(weights: Any) -> tuple[Callable[[Any], Any], type]:
    """What multiplies rows of bytes by these units' `weights`, and which kind of byte it takes."""
    # With VNNI, this beats oneDNN's layer on short texts by up to a fifth.
    if torch.cpu.get_capabilities().get("avx512_vnni"):
        return lambda codes: torch._int_mm(codes, weights.T), np.int8
    # Without, that call would be a plain loop, 30 times slower than float32.
    packed = torch.ops.onednn.qlinear_prepack(weights, None)
    unscaled = torch.ones(len(weights)), torch.zeros(len(weights), dtype=torch.int64)
    settings: Any = 1.0, 0, packed, *unscaled, None, 1.0, 0, torch.float32, "none", [], ""
    return lambda codes: torch.ops.onednn.qlinear_pointwise(codes, *settings), np.uint8


def _root_mean_squares(rows: Any) -> Any:
    """Each column's size, but at least the mean: what a probe leaves silent need not stay so."""
    sizes = rows.square().mean(0).sqrt()
    return sizes.clamp_min(sizes.mean() + _FAINT)
