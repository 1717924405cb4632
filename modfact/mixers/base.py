"""What every mixer is."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

from torch import Tensor, nn

from modfact.mixers.rows import Rows


@dataclass(frozen=True, kw_only=True)
class Shape:
    """The sizes that a mixer is built for; smaller subteams are padded to them."""

    members: int
    actions: int
    state: int
    features: int = 0
    """The width of each agent's last hidden layer."""
    one_step: bool = False
    """Whether episodes last one step."""


class Mixer(nn.Module):
    """Gives a subteam's joint action a value. Only `forward` is required."""

    consistent: bool = False
    """Whether the members' own greedy actions maximise `forward`, whatever the weights."""
    independent: bool = False
    """Whether each agent learns alone from the whole reward, so that values are not added."""
    reads_targets: bool = False
    """Whether `penalty` reads `rows.target` or `rows.lagged_best`, and answers in their shape."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape

    def forward(self, rows: Rows) -> Tensor:
        """[...] the value of `rows.actions`; the TD loss trains its sum over subteams."""
        raise NotImplementedError

    def penalty(self, rows: Rows, value: Tensor) -> Tensor | None:
        """[...] the mixer's own loss for each subteam, given `value = self(rows)`."""
        return None

    def choose(self, rows: Rows) -> Tensor:
        """[..., members] the joint action to bootstrap from."""
        return rows.greedy

    def bootstrap(self, rows: Rows) -> Tensor:
        """[...] what a next state is worth, where `rows.actions` came from `choose`."""
        return self(rows)


def weights_of(layers: Iterable[nn.Module]) -> list[Tensor]:
    """The weight and bias of each linear layer in turn, sooner than `parameters` finds them."""
    return [each for layer in layers for each in layer._parameters.values() if each is not None]


def mlp(*widths: int) -> nn.Module:
    """Linear layers from the first width to the last, with a ReLU between each two."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs), nn.ReLU()]
    return nn.Sequential(*layers[:-1]) if len(layers) > 2 else layers[0]
