"""VDN (Sunehag et al. 2017), and independent learners."""

from torch import Tensor

from modfact.mixers.base import Mixer
from modfact.mixers.rows import Rows


class VDN(Mixer):
    """The sum of the members' utilities."""

    consistent = True

    def forward(self, rows: Rows) -> Tensor:
        return rows.chosen.sum(-1)


class IQL(VDN):
    """No mixing: each agent learns the whole reward by itself."""

    independent = True
