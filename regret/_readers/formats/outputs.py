"""A network's outputs: their sizes, and what `--outputs` or their owner's code calls them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from gymnasium import spaces
from torch import Tensor, nn

from regret._base.errors import InputError, unknown
from regret._base.names import one_or_many
from regret._base.seeding import seeded
from regret._readers import nests
from regret._readers.cutting.proof import close, same_actions
from regret._readers.cutting.tracing import Trace
from regret._readers.draws import Noise
from regret._readers.formats import readings
from regret._readers.formats.calls import Call
from regret._readers.formats.readings import Reading, at
from regret._readers.layers import are_probabilities, log
from regret._spaces.actions import Actions

NAMES = (
    *("logits", "probabilities", "q-values", "action", "mean", "tanh-mean", "log-std", "std"),
    *("alpha", "beta", "distribution", "value", "state", "-"),
)

# The first that matches a whole key holds.
_KEYS = {
    "q-values": r"qs?|q_?val(ue)?s?|action_values?",
    "value": r".*(value|critic|baseline).*|v|vf.*|v_?pred.*",
    "logits": r".*logits?|.*log_?(prob|pi|p)(s|abilities)?",
    "probabilities": r".*prob(s|ability|abilities)?",
    "log-std": r".*log_?(std|sigma|scale)s?",
    "std": r".*(std|stddev|sigma|scale)s?",
    "mean": r"(.*_)?(mean|mu|loc)s?(_.*)?",
    "action": r"(?!prev|last)(.*_)?act(ion)?s?",
    "alpha": r"alphas?",
    "beta": r"betas?",
    "-": r"(prev|last|aux).*|.*(entropy|feature|hidden|embedding|latent|state|loss|reward).*",
}
_Q_NETWORK = re.compile(r"DQN|Dqn|(^q|Q)_?(?i:net|func|value)")
_Q_LAYER = re.compile(r"(^|\.)q_?(func|net|val|head|layer|out)\w*\.")
_CRITIC = re.compile(r"critic|value|baseline|(^|[._])(v|vf)([._]|$)", re.IGNORECASE)


def output_names(given: str | Sequence[str] | None) -> list[str]:
    """From `--outputs`: one text with commas, or a list."""
    words = (word for each in one_or_many(given) for word in str(each).split(","))
    names = [word.strip().lower().replace("_", "-") or "-" for word in words]
    for name in names:
        if name not in NAMES:
            raise unknown("name in --outputs,", name, NAMES)
    return names


def roles_of(names: Sequence[str], output: object, label: str) -> list[str]:
    """A name for each leaf of an output. One name may stand for a whole nest, such as a state."""
    sizes = [len(nests.leaves(part)) for _, part in nests.parts(output) or [("", output)]]
    if len(names) == sum(sizes):
        return list(names)
    if len(names) == len(sizes):
        return [name for name, size in zip(names, sizes, strict=True) for _ in range(size)]
    raise InputError(
        f"--outputs has {len(names)} names, but {label} returns {outline(output)}. Name each in "
        "order, with - for any that does not matter."
    )


def role_of_key(key: str) -> str | None:
    return next((role for role, keys in _KEYS.items() if re.fullmatch(keys, key.lower())), None)


def outline(output: object) -> str:
    """For messages: each leaf's key and shape."""
    return ", ".join(
        f"{key} {list(leaf.shape) if hasattr(leaf, 'shape') else type(leaf).__name__}".strip()
        for key, leaf in nests.named_leaves(output)
    )


@dataclass
class Outputs:
    """Those of one method, on an example."""

    model: nn.Module
    call: Call
    inputs: Sequence[Tensor]
    actions: Actions | None
    names: Sequence[str]
    label: str

    def __post_init__(self) -> None:
        self.output = self.call(self.model, *(each.clone() for each in self.inputs))[0]
        keys, self.leaves = zip(*nests.named_leaves(self.output), strict=True)
        self.rows = len(self.inputs[0])
        self.discrete = self.actions is not None and bool(self.actions.choices)
        self.roles: list[str | None] = [*map(role_of_key, keys)]
        if self.names:
            self.roles = [*roles_of(self.names, self.output, self.label)]
        for place in self.call.returned:
            self.roles[place] = "state"

    def layers(self) -> list[Reading]:
        names = sorted(dict(self.model.named_children()), key=lambda name: "actor" not in name)
        return [readings.of_layer(self.call, name) for name in names]

    def only(self, places: list[int]) -> list[int]:
        """At most one: not the critic's, and of several that would act alike, the first."""
        if len(places) > 1:
            places = [place for place in places if not self._is_critics(place, places)] or places
        if len(places) > 1 and not all(self._act_alike(places[0], place) for place in places):
            raise self.unclear("which output is the action")
        return places[:1]

    def _act_alike(self, first: int, second: int) -> bool:
        if not all(isinstance(self.leaves[place], Tensor) for place in (first, second)):
            return False
        values = [self.value(at(self.call, place)) for place in (first, second)]
        values = [log(x) if self.discrete and are_probabilities(x) else x for x in values]
        return same_actions(values[0], values[1], self.space) if self.discrete else close(*values)

    def unclear(self, what: str) -> InputError:
        example = "logits,value" if self.discrete else "value,action or mean,log-std"
        squashed = "" if self.discrete else " For a mean that tanh squashes, write tanh-mean."
        return InputError(
            f"{self.label} returns {outline(self.output)}, and it is not clear {what}. Name them "
            f"in order, as in --outputs {example}.{squashed}"
        )

    def by_part(self, places: list[int]) -> list[int]:
        """An output for each part of a `MultiDiscrete` action, if they are that."""
        places = [place for place in places if self.width(place) != 1]
        fits = self.actions is not None and tuple(map(self.width, places)) == self.actions.choices
        return places if fits else []

    @cached_property
    def trace(self) -> Trace:
        return Trace(self.model, lambda model, *inputs: self.call(model, *inputs)[0], self.inputs)

    def weights_behind(self, place: int) -> set[int]:
        return self.trace.behind([self.trace.outputs[place]]).weights

    def _is_critics(self, place: int, among: list[int]) -> bool:
        """Whether the layers that only this output uses are named as a critic's."""
        own = self.weights_behind(place).difference(
            *(self.weights_behind(p) for p in among if p != place)
        )
        names = [name for name, weight in self.model.named_parameters() if id(weight) in own]
        return bool(names) and all(map(_CRITIC.search, names))

    def is_q_network(self, place: int) -> bool:
        """Whether its last layer, or a class around that, is named so, however it is wrapped."""
        steps = self.trace.behind([self.trace.outputs[place]]).steps.values()
        used = [
            x for step in steps for x in nests.leaves(step.arguments) if type(x) is nn.Parameter
        ]
        last = next((n for n, w in self.model.named_parameters() if used and w is used[-1]), "")
        return bool(_Q_LAYER.search(last)) or any(
            not name or last.startswith(f"{name}.")
            for name, part in self.model.named_modules()
            if any(_Q_NETWORK.search(kind.__name__) for kind in type(part).__mro__)
        )

    def gives_probabilities(self, place: int, scores: Tensor) -> bool:
        if isinstance(self.space, spaces.MultiBinary):
            steps = self.trace.behind([self.trace.outputs[place]]).steps.values()
            last = [str(step.target) for step in steps][-2:]
            return torch.equal(scores.clamp(0, 1), scores) and "sigmoid" in " ".join(last)
        sizes = [*self.actions.choices] if self.actions is not None else scores.shape[1]
        return all(map(are_probabilities, scores.split(sizes, -1)))

    def log_std(self) -> Tensor | None:
        size = None if self.actions is None else self.actions.outputs
        named = (
            p for n, p in self.model.named_parameters() if re.search("log_?std", n.split(".")[-1])
        )
        return next((each.flatten() for each in named if size in (None, each.numel())), None)

    def is_coin(self, scores: Tensor) -> bool:
        """One number for two actions."""
        return self.actions is not None and self.actions.count == 2 and scores.shape[1] == 1

    def width(self, place: int) -> int | None:
        """How many numbers it has for each observation."""
        shape = getattr(self.leaves[place], "shape", ())
        rows = next((length for length in shape if length != 1), None)
        return torch.Size(shape).numel() // self.rows if rows == self.rows else None

    def fits(self, place: int, times: int = 1) -> bool:
        width = self.width(place)
        return bool(width) if self.actions is None else width == times * self.actions.outputs

    @property
    def space(self) -> Any:
        return None if self.actions is None else self.actions.space

    def value(self, reading: Reading, noise: float = 0.0, seed: int = 0) -> Tensor:
        with seeded(seed, "proof"), Noise(noise):
            return reading.output(self.model, *(each.clone() for each in self.inputs))[0]
