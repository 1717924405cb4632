"""A mixer's input: a batch of subteams, each at one step."""

import copy
from collections.abc import Callable, Hashable
from functools import cached_property

import torch
from torch import Tensor, nn


class AgentOutputs:
    """What the agents' network made of some observations. Many rows may point at one entry.

    Attributes:
        utilities: [copies, entries, actions].
        features: [copies, entries, width] the last hidden layer.
        available: [copies, entries, actions] bool, or None if every action is.
    """

    def __init__(self, utilities: Tensor, features: Tensor, available: Tensor | None) -> None:
        self.utilities, self.features, self.available = utilities, features, available
        self.encodings: dict[nn.Module, Tensor] = {}

    @cached_property
    def greedy(self) -> Tensor:
        """[copies, entries]"""
        return best_available(self.utilities.detach(), self.available)


def best_available(scores: Tensor, available: Tensor | None) -> Tensor:
    """The index of the highest available score along the last axis; 0 if none is available."""
    if available is not None:
        scores = torch.where(available, scores, -torch.inf)
    return scores.max(-1).indices


def one_hot(actions: Tensor, count: int) -> Tensor:
    """[..., count] floats. Unlike torch's own, it never waits for the device to check bounds."""
    return torch.zeros(*actions.shape, count, device=actions.device).scatter_(
        -1, actions[..., None], 1.0
    )


class Rows:
    """Subteams and their joint actions. `...` stands for any leading axes.

    Every tensor is worked out when it is first read, so a mixer pays only for what it uses.
    A padded or dead member has utilities, features and one-hot actions of zero.
    """

    target: Tensor
    """Each subteam's share of the TD target at `each_step`, for mixers that set `reads_targets`."""
    lagged_best: Tensor
    """The target network's value of the greedy joint action, likewise."""
    steps: Tensor | None = None
    """[copies, steps] the row of each step, where equal steps with other targets share one."""

    def __init__(
        self,
        outputs: AgentOutputs,
        index: Tensor,
        state: Tensor,
        actions: Tensor | None = None,
        present: Tensor | None = None,
    ) -> None:
        """`index` [..., members] points into the flattened entries of `outputs`."""
        self._outputs, self._index, self._present = outputs, index, present
        self._memo: dict[Hashable, Tensor] = {}
        self.state = state
        """[..., state]"""
        self.actions = self.greedy if actions is None else actions
        """[..., members] the joint action to value."""

    @classmethod
    def of(
        cls,
        utilities: Tensor,
        state: Tensor,
        actions: Tensor | None = None,
        *,
        features: Tensor | None = None,
        available: Tensor | None = None,
        present: Tensor | None = None,
    ) -> Rows:
        """Rows from plain tensors, for use in a training loop of your own.

        Args:
            utilities: [..., members, actions].
            state: [..., state].
            actions: [..., members]; the greedy ones if None.
            features: [..., members, width], for the mixers that read them.
            available: [..., members, actions] bool.
            present: [..., members] bool; False on padded and dead members.
        """
        index = torch.arange(utilities[..., 0].numel(), device=utilities.device)
        outputs = AgentOutputs(
            utilities.flatten(0, -2)[None],
            (utilities[..., :0] if features is None else features).flatten(0, -2)[None],
            None if available is None else available.flatten(0, -2)[None],
        )
        weights = None if present is None else present.to(utilities.dtype)
        return cls(outputs, index.view(utilities.shape[:-1]), state, actions, weights)

    def with_actions(self, actions: Tensor) -> Rows:
        """The same subteams under another joint action."""
        other = copy.copy(self)
        other.actions = actions
        return other

    def each_step(self, values: Tensor) -> Tensor:
        """`values` [...] in the shape of `target`."""
        return values if self.steps is None else values.gather(1, self.steps)

    def once(self, key: Hashable, compute: Callable[[], Tensor]) -> Tensor:
        """`compute()`, kept under `key` for these rows and those made by `with_actions`."""
        if key not in self._memo:
            self._memo[key] = compute()
        return self._memo[key]

    @property
    def chosen(self) -> Tensor:
        """[..., members] each member's utility of its action."""
        table = self._outputs.utilities
        places = self.actions.add(self._index, alpha=table.shape[-1])
        return self.mask(table.flatten().index_select(0, places.flatten()).view(places.shape))

    @property
    def greedy(self) -> Tensor:
        """[..., members] each member's own best available action."""
        return self.once("greedy", lambda: self._spread(self._outputs.greedy))

    @property
    def best(self) -> Tensor:
        """[..., members] each member's utility of its greedy action."""
        return self.with_actions(self.greedy).chosen

    @property
    def utilities(self) -> Tensor:
        """[..., members, actions], finite on unavailable actions too."""
        return self.once("utilities", lambda: self.mask(self._spread(self._outputs.utilities)))

    @property
    def features(self) -> Tensor:
        """[..., members, width] each member's last hidden layer."""
        return self.once("features", lambda: self.mask(self._spread(self._outputs.features)))

    @property
    def one_hot(self) -> Tensor:
        """[..., members, actions] the joint action."""
        return self.mask(one_hot(self.actions, self._outputs.utilities.shape[-1]))

    @property
    def present(self) -> Tensor:
        """[..., members] 1 for a live member, else 0."""
        return self.mask(torch.ones_like(self._index, dtype=self.state.dtype))

    @property
    def available(self) -> Tensor:
        """[..., members, actions] bool. An absent member has its first action alone."""
        table = self._outputs.available
        if table is None:
            table = torch.ones_like(self._outputs.utilities, dtype=torch.bool)
        available = self._spread(table) & (self.present > 0)[..., None]
        available[..., 0] |= ~available.any(-1)
        return available

    def mask(self, values: Tensor) -> Tensor:
        """`values` [..., members] or [..., members, width], with zeros for absent members."""
        if self._present is None:
            return values
        return values * (
            self._present[..., None] if values.ndim > self._index.ndim else self._present
        )

    def encode(self, encoder: nn.Module) -> Tensor:
        """[..., members, width] `encoder` of each member's features and one-hot action."""
        if not self._repeats():
            return self.mask(encoder(torch.cat([self.features, self.one_hot], -1)))
        table, places = self._encoded_entries(encoder)
        picked = table.flatten(0, 1).index_select(0, places.flatten())
        return self.mask(picked.view(*places.shape, -1))

    def pool(self, encoder: nn.Module) -> Tensor:
        """[..., width] the sum of `encode(encoder)` over the members."""
        copies, entries, actions = self._outputs.utilities.shape
        members = self._index.shape[-1]
        if not self._repeats() or entries * actions > 24 * members:
            return self.encode(encoder).sum(-2)
        # In a large subteam it is cheaper to count how many members hold each encoding.
        table, places = self._encoded_entries(encoder)
        counts = table.new_zeros(*places.shape[:-1], entries * actions)
        counts.scatter_add_(-1, places % (entries * actions), self.present)
        return counts.view(copies, -1, entries * actions).bmm(table).view(*places.shape[:-1], -1)

    def _repeats(self) -> bool:
        """Whether encoding every action of every entry is less work than encoding every member."""
        table = self._outputs.utilities
        return len(table) == len(self._index) and table.numel() < self._index.numel()

    def _encoded_entries(self, encoder: nn.Module) -> tuple[Tensor, Tensor]:
        """Encodings [copies, entries * actions, width], and each member's place among them."""
        outputs = self._outputs
        copies, entries, actions = outputs.utilities.shape
        if encoder not in outputs.encodings:
            features = outputs.features[:, :, None].expand(-1, -1, actions, -1)
            eye = torch.eye(actions, device=features.device).expand(copies, entries, -1, -1)
            outputs.encodings[encoder] = encoder(torch.cat([features, eye], -1).flatten(1, 2))
        return outputs.encodings[encoder], self.actions.add(self._index, alpha=actions)

    def _spread(self, table: Tensor) -> Tensor:
        """[copies, entries, *rest] to [..., members, *rest]."""
        picked = table.flatten(0, 1).index_select(0, self._index.flatten())
        return picked.view(*self._index.shape, *table.shape[2:])
