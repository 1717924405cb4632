"""Several copies of a network, each with weights of its own, run as one batched call."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from modfact.kernels.distinct import flat_index
from modfact.kernels.layers import network
from modfact.mixers.base import weights_of


class StackedLinear(nn.Module):
    """Linear layers side by side. The input's outermost axis runs over the copies."""

    def __init__(self, copies: Sequence[nn.Linear]) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.stack([each.weight.detach().T for each in copies]))
        self.bias = nn.Parameter(torch.stack([each.bias.detach()[None] for each in copies]))

    def forward(self, inputs: Tensor) -> Tensor:
        return _by_copy(inputs, [self.weight, self.bias])


class StackedSequence(nn.Sequential):
    """Runs as one call if it holds linear layers with a ReLU between each two, as `mlp` does."""

    def forward(self, inputs: Tensor) -> Tensor:
        parts = list(self)
        if list(map(type, parts)) != [StackedLinear, nn.ReLU] * (len(parts) // 2) + [StackedLinear]:
            return super().forward(inputs)
        return _by_copy(inputs, weights_of(parts[::2]))


class StackedEmbedding(nn.Module):
    """Lookup tables side by side. The index's first axis runs over the copies."""

    def __init__(self, tables: Sequence[nn.Embedding]) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.stack([table.weight.detach() for table in tables]))

    def forward(self, index: Tensor) -> Tensor:
        rows = flat_index(index, self.weight.shape[1]).flatten()
        return self.weight.flatten(0, 1).index_select(0, rows).view(*index.shape, -1)


def can_stack(module: nn.Module) -> bool:
    """Whether all of its weights are in plain linear layers, so that copies can run together."""
    layers = [part for _, part in module.named_modules(remove_duplicate=False) if _is_linear(part)]
    return 2 * len(layers) == len(list(module.parameters()))


def stack[M: nn.Module](copies: Sequence[M]) -> M:
    """The first of `copies`, with each layer replaced by the stack of all the copies' layers."""
    for name, child in list(copies[0].named_children()):
        children = [copy.get_submodule(name) for copy in copies]
        kind = StackedLinear if _is_linear(child) else StackedEmbedding
        leaf = _is_linear(child) or type(child) is nn.Embedding
        setattr(copies[0], name, kind(children) if leaf else stack(children))  # type: ignore[arg-type]
    if type(copies[0]) is nn.Sequential:
        copies[0].__class__ = StackedSequence  # type: ignore[assignment]
    return copies[0]


def _by_copy(inputs: Tensor, parameters: list[Tensor]) -> Tensor:
    copies = parameters[0].shape[0]
    if inputs.ndim == 3 and inputs.shape[0] == copies:
        return network(inputs, parameters)
    rows = inputs.reshape(copies, -1, inputs.shape[-1])
    return network(rows, parameters).view(*inputs.shape[:-1], -1)


def _is_linear(module: nn.Module) -> bool:
    return type(module) is nn.Linear and module.bias is not None
