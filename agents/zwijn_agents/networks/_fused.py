"""Two chains of small operations, each as one pass over memory on a processor.

Torch spends more on them than on the matrix products around them. A GPU keeps torch's own form.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from zwijn_env._internal import Array, summing_kernel

_ZERO = np.float32(0)


def score_moves(moves: Tensor, situations: Tensor, rows: Tensor, head: nn.Sequential) -> Tensor:
    """The `head` of each move's hidden layer, to which its row's situation is added."""
    if _can_fuse(moves) and _is_one_unit(head):
        return _fused_score(moves, situations, rows, head[0].weight, head[0].bias)
    logits: Tensor = head(moves.add_(situations.index_select(0, rows)).relu_())
    return logits.squeeze(1)


def log_softmax_by_row(logits: Tensor, rows: Tensor, num_rows: int) -> Tensor:
    """The log-softmax of a flat list of logits, within each of the sorted `rows`."""
    if _can_fuse(logits):
        return _fused_log_softmax(logits, rows)
    highest = logits.new_full((num_rows,), -torch.inf)
    highest.scatter_reduce_(0, rows, logits.detach(), "amax")
    shifted = logits - highest.index_select(0, rows)
    totals = logits.new_zeros(num_rows).index_add(0, rows, shifted.exp())
    return shifted - totals.log().index_select(0, rows)


def warm_up() -> None:
    """Compile the kernels now, and not on a run's clock."""
    one, rows = torch.ones(1, 1, requires_grad=True), torch.zeros(1, dtype=torch.int64)
    _fused_log_softmax(_fused_score(one, one, rows, one, one[0]), rows).backward()


def _can_fuse(values: Tensor) -> bool:
    return values.is_cpu and values.dtype == torch.float32


def _is_one_unit(head: nn.Module) -> bool:
    """As with one of `move_layers`. A subclass may give it another form."""
    layer, *more = head if type(head) is nn.Sequential else [head, None]
    return not more and type(layer) is nn.Linear and getattr(layer.bias, "shape", None) == (1,)


def _arrays(*tensors: Tensor) -> list[Array]:
    return [np.ascontiguousarray(tensor.detach().numpy()) for tensor in tensors]


class _ScoreMoves(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, *inputs: Tensor) -> Tensor:
        context.save_for_backward(*inputs)
        logits = np.empty(len(inputs[0]), np.float32)
        moves, situations, rows, weight, bias = _arrays(*inputs)
        _score(moves, situations, rows, weight, bias, logits)
        return torch.from_numpy(logits)

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        moves, situations, rows, weight, bias = _arrays(*context.saved_tensors)
        found = np.empty_like(moves), *map(np.zeros_like, (situations, weight, bias))
        _score_backward(moves, situations, rows, weight[0], *_arrays(gradient), *found)
        of_moves, of_situations, of_weight, of_bias = map(torch.from_numpy, found)
        return of_moves, of_situations, None, of_weight, of_bias


@summing_kernel
def _score(
    moves: Array, situations: Array, rows: Array, weight: Array, bias: Array, logits: Array
) -> None:
    for index in range(len(rows)):
        move, situation, total = moves[index], situations[rows[index]], bias[0]
        for unit in range(len(move)):
            hidden = move[unit] + situation[unit]
            total += weight[0, unit] * (_ZERO if hidden < 0 else hidden)
        logits[index] = total


@summing_kernel
def _score_backward(
    moves: Array,
    situations: Array,
    rows: Array,
    weight: Array,
    gradient: Array,
    of_moves: Array,
    of_situations: Array,
    of_weight: Array,
    of_bias: Array,
) -> None:
    for index in range(len(rows)):
        move, situation, slope = moves[index], situations[rows[index]], gradient[index]
        of_move, of_situation = of_moves[index], of_situations[rows[index]]
        # Three loops, since the compiler vectorises only those that write one array.
        for unit in range(len(move)):
            of_move[unit] = slope * weight[unit] * np.float32(move[unit] + situation[unit] > 0)
        for unit in range(len(move)):
            of_situation[unit] += of_move[unit]
        for unit in range(len(move)):
            of_weight[0, unit] += slope * max(move[unit] + situation[unit], _ZERO)
        of_bias[0] += slope


class _LogSoftmaxByRow(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, logits: Tensor, rows: Tensor) -> Tensor:
        log_probs = torch.empty(len(logits), dtype=torch.float32, device="cpu")
        _log_softmax(*_arrays(logits, rows, log_probs))
        context.save_for_backward(log_probs, rows)
        return log_probs

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        log_probs, rows, slopes = _arrays(*context.saved_tensors, gradient)
        totals = np.bincount(rows, slopes).astype(np.float32)
        return torch.from_numpy(slopes - np.exp(log_probs) * totals[rows]), None


@summing_kernel
def _log_softmax(logits: Array, rows: Array, log_probs: Array) -> None:
    start = 0
    while start < len(rows):
        stop, highest, total = start, logits[start], _ZERO
        while stop < len(rows) and rows[stop] == rows[start]:
            highest, stop = max(highest, logits[stop]), stop + 1
        for index in range(start, stop):
            total += np.exp(logits[index] - highest)
        for index in range(start, stop):
            log_probs[index] = logits[index] - highest - np.log(total)
        start = stop


_fused_score: Callable[..., Tensor] = _ScoreMoves.apply
_fused_log_softmax: Callable[..., Tensor] = _LogSoftmaxByRow.apply
