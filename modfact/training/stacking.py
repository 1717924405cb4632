"""Several copies of a network, each with weights of its own, run as one batched call."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from modfact.training.distinct import flat_index
from modfact.training.products import affine


class StackedLinear(nn.Module):
    """Linear layers side by side. The input's outermost axis runs over the copies."""

    def __init__(self, layers: Sequence[nn.Linear]) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.stack([layer.weight.detach().T for layer in layers]))
        self.bias = nn.Parameter(torch.stack([layer.bias.detach()[None] for layer in layers]))

    def forward(self, inputs: Tensor) -> Tensor:
        weight = self.weight
        if inputs.ndim == 3 and inputs.shape[0] == weight.shape[0]:
            return affine(inputs, weight, self.bias)
        rows = inputs.reshape(len(weight), -1, inputs.shape[-1])
        return affine(rows, weight, self.bias).view(*inputs.shape[:-1], -1)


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
    return copies[0]


def _is_linear(module: nn.Module) -> bool:
    return type(module) is nn.Linear and module.bias is not None
