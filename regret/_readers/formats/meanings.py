"""What the outputs of a user's network mean.

`--outputs` decides. Without it, the owner's code does: an action that it returns, a distribution,
or the keys and layers that it has named. Where two readings remain, nothing is guessed.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import torch
from gymnasium import spaces
from torch import Tensor, distributions, nn

from regret._agent import Decision
from regret._base.errors import InputError
from regret._base.seeding import seeded
from regret._readers import nests
from regret._readers.cutting.proof import close, same_actions
from regret._readers.cutting.tracing import Trace
from regret._readers.draws import Noise, Reparameterised
from regret._readers.formats import readings
from regret._readers.formats.calls import Call
from regret._readers.formats.outputs import outline, role_of_key, roles_of
from regret._readers.formats.readings import Reading, at
from regret._readers.layers import are_probabilities, gaussian, log
from regret._readers.policy import Decide
from regret._spaces.actions import Actions

_Q_NETWORK = re.compile(r"DQN|Dqn|(^q|Q)_?(?i:net|func|value)")
_Q_LAYER = re.compile(r"(^|\.)q_?(func|net|val|head|layer|out)\w*\.")
_CRITIC = re.compile(r"critic|value|baseline|(^|[._])(v|vf)([._]|$)", re.IGNORECASE)
_BY_PARAMETERS = (
    distributions.Categorical | distributions.OneHotCategorical | distributions.Bernoulli
)
GREEDY: Decide = partial(Decision, q_values=True)


def _reparameterised(body: nn.Module) -> Decision:
    return Decision(Reparameterised(body))


class NoActions(Exception):
    """No output has the size of an action."""

    def __init__(self, width: int) -> None:
        self.width = width


@dataclass(frozen=True)
class Meaning:
    reading: Reading
    decide: Decide
    witness: Reading | None = None
    """Gives the owner's own action, where the code takes one."""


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

    def meaning(self) -> Meaning:
        """Raises NoActions, or InputError where the outputs have several meanings."""
        taken = self._actions_taken()
        for place in taken:
            if found := self._of_action(place):
                return found
        if found := self._of_distributions() or self._of_named():
            return found
        if taken:
            raise InputError(
                f"No layer of {self.label} gives the actions that its {self.call.method} takes, so "
                "it cannot be split faithfully. Return its logits, Q-values or mean action from "
                "forward and say so with --outputs, or give the halves to regret.Agent."
            )
        return self._of_unnamed()

    def _actions_taken(self) -> list[int]:
        """The place of an action that the owner's code has chosen, if there is one."""
        free = [place for place, role in enumerate(self.roles) if role in (None, "action")]
        if self.discrete:
            return [place for place in free if self._is_choice(place)][:1]
        fitting = [place for place in free if self._fits(place)]
        if named := [place for place in fitting if self.roles[place]]:
            return named[:1]
        # A drawn action follows its noise. Its log-probability and a value do not.
        tried = {p: [self._value(at(self.call, p), z) for z in (-3.0, 0.0, 3.0)] for p in fitting}
        drawn = [
            p for p, (a, b, c) in tried.items() if ((b - a) * (c - b) >= 0).all() and (a != c).any()
        ]
        if drawn or self.call.method == "forward":
            return self._only(drawn)
        return fitting[:1] if self.call.method.endswith("_and_value") else self._only(fitting)

    def _is_choice(self, place: int) -> bool:
        assert self.actions is not None
        if self._width(place) is None:
            return False
        leaf = torch.as_tensor(self.leaves[place])
        if not leaf.is_floating_point():
            return True
        whole = bool((leaf == leaf.round()).all()) and self._width(place) == len(
            self.actions.choices
        )
        witness = at(self.call, place)
        return whole and readings.scores_behind(self.model, self.inputs, witness)[0] is not None

    def _of_action(self, place: int) -> Meaning | None:
        witness = at(self.call, place, convert=readings.action_of)
        if self.discrete:
            return self._of_choice(place, witness)
        tried = [self._value(witness, noise) for noise in (0.0, 1.0)]
        if not close(tried[0], self._value(witness, seed=1)):
            raise InputError(
                f"{self.label} draws its actions from a distribution whose greedy action is not "
                "known. Give the halves to regret.Agent, with a head that has `sample`."
            )
        drawn = not close(*tried)
        if not drawn and isinstance(self.leaves[place], Tensor):
            return Meaning(witness, Decision, witness)
        for reading, decide in self._gaussians() if drawn else self._before_numpy():
            with suppress(Exception):  # It is not this layer.
                head, value = decide(nn.Identity()), self._value(reading)
                found = (head.sample(value, torch.full_like(tried[0], z)) for z in (0.0, 1.0))
                if all(map(partial(same_actions, space=self._space), found, tried)):
                    return Meaning(reading, decide, witness)
        return Meaning(witness, _reparameterised if drawn else Decision, witness)

    def _before_numpy(self) -> Iterator[tuple[Reading, Decide]]:
        """The action as a tensor, which can be trained through."""
        if len(self.inputs) == 1:
            yield at(Call("forward", self.call.layout), 0), Decision
        yield from ((layer, Decision) for layer in self._last_layers())

    def _gaussians(self) -> Iterator[tuple[Reading, Decide]]:
        """The two usual ones, whose heads are simpler than the code that draws from them."""
        if (log_std := self._log_std()) is not None:
            for layer in self._last_layers():
                yield layer, partial(Decision, log_std=log_std)
        if isinstance(self._space, spaces.Box) and len(self.inputs) == 1:
            forward = Call("forward", self.call.layout)
            yield at(forward, 0, 1, convert=readings.side_by_side), gaussian(self._space)

    def _of_choice(self, place: int, witness: Reading) -> Meaning | None:
        assert self.actions is not None
        reading = readings.chosen(self.call, place)
        scores, sampled = readings.scores_behind(self.model, self.inputs, witness)
        if scores is None:
            return None
        if scores.shape[1] != self.actions.outputs and not self._is_coin(scores):
            raise NoActions(scores.shape[1])
        if self._is_coin(scores):
            return Meaning(reading.then(readings.two_logits), Decision) if sampled else None
        if not sampled:
            agrees = same_actions(scores, self._value(witness).long(), self._space)
            return Meaning(reading, GREEDY, witness) if agrees else None
        for layer in self._last_layers():  # Its logits as they are, before any normalisation.
            with suppress(Exception):
                if same_actions(self._value(layer), scores, self._space):
                    return Meaning(layer, Decision, witness)
        return Meaning(reading, Decision, witness)

    def _last_layers(self) -> list[Reading]:
        names = sorted(dict(self.model.named_children()), key=lambda name: "actor" not in name)
        return [readings.of_layer(self.call, name) for name in names]

    def _of_distributions(self) -> Meaning | None:
        places = [
            place
            for place, leaf in enumerate(self.leaves)
            if self.roles[place] not in ("value", "state", "-") and hasattr(leaf, "sample")
        ]
        found = [readings.inside(self.leaves[place]) for place in places]
        if places and all(isinstance(each, _BY_PARAMETERS) for each in found):
            return self._of_scores(at(self.call, *places, convert=readings.logits_of), "logits")
        if not (places := self._only(places)):
            return None
        if type(readings.inside(self.leaves[places[0]])) is distributions.Normal:
            reading = at(self.call, places[0], convert=readings.mean_and_spread)
            return self._sized(Meaning(reading, gaussian()))
        return self._of_action(places[0])

    def _of_named(self) -> Meaning | None:
        def named(role: str) -> list[int]:
            places = [place for place, each in enumerate(self.roles) if each == role]
            return [place for place in places if hasattr(self.leaves[place], "shape")]

        for role in (
            ("logits", "probabilities", "q-values") if self.discrete or not self.actions else ()
        ):
            places = [place for place in named(role) if self._fits(place)]
            if places := places[:1] or (named(role) if self.names else self._by_part(named(role))):
                return self._of_scores(at(self.call, *places, convert=readings.side_by_side), role)
        if self.discrete:
            return None
        if named("alpha") and named("beta"):
            convert = partial(readings.beta_draw, self.actions.bounds if self.actions else None)
            reading = at(self.call, *named("alpha"), *named("beta"), convert=convert)
            return self._sized(Meaning(reading, _reparameterised))
        if not (means := named("tanh-mean") or named("mean")):
            return None
        squash = self._space if named("tanh-mean") and isinstance(self._space, spaces.Box) else None
        if spread := named("log-std") or named("std"):
            convert = partial(readings.with_spread, logged=bool(named("log-std")))
            reading = at(self.call, means[0], spread[0], convert=convert)
            varies = self.trace.behind([self.trace.outputs[spread[0]]]).weights & self._behind(
                means[0]
            )
            if varies and not self.names:
                raise self._unclear("whether its caller squashes the action with tanh, as SAC does")
            return self._sized(Meaning(reading, gaussian(squash)))
        if squash is not None:
            raise InputError("In --outputs, tanh-mean goes with log-std or std.")
        return self._sized(
            Meaning(at(self.call, means[0]), partial(Decision, log_std=self._log_std()))
        )

    def _of_unnamed(self) -> Meaning:
        free = [
            p for p, role in enumerate(self.roles) if role in (None, "action") and self._width(p)
        ]
        if self.names:
            raise InputError(
                f"--outputs names nothing from which {self.label} could act in {self._space}. "
                f"It returns {outline(self.output)}."
            )
        for place in free if isinstance(self._space, spaces.Discrete) else ():
            for name in ("atoms", "support"):
                atoms = getattr(self.model, name, None)
                if torch.is_tensor(atoms) and self._fits(place, times=atoms.numel()):
                    logits = not are_probabilities(self.leaves[place].reshape(-1, atoms.numel()))
                    return Meaning(readings.expected(self.call, place, name, logits), GREEDY)
        places = self._only([place for place in free if self._fits(place)]) or self._by_part(free)
        if not places:
            widths = [self._width(place) for place in [*free, *range(len(self.leaves))]]
            raise NoActions(next(filter(None, widths), 0))
        reading = at(self.call, *places, convert=readings.side_by_side)
        log_std = self._log_std()
        if isinstance(self._space, spaces.Box) or (self.actions is None and log_std is not None):
            return Meaning(reading, partial(Decision, log_std=log_std))
        if self._is_q_network(places[0]):
            return self._of_scores(reading, "q-values")
        probable = self._are_probabilities(places[0], self._value(reading))
        return self._of_scores(reading, "probabilities" if probable else "logits")

    def _of_scores(self, reading: Reading, role: str) -> Meaning:
        scores = self._value(reading)
        coins = self._is_coin(scores) or isinstance(self._space, spaces.MultiBinary)
        if role == "probabilities":
            if not ((scores >= 0) & (scores <= 1 + 1e-5)).all():
                raise InputError(
                    f"{self.label} gives numbers from {scores.min():.3g} to {scores.max():.3g}, "
                    "which are not probabilities. Check --outputs."
                )
            reading = reading.then(readings.log_odds if coins else log)
        if self._is_coin(scores):
            reading = reading.then(readings.two_logits)
        return self._sized(Meaning(reading, GREEDY if role == "q-values" else Decision))

    def _sized(self, meaning: Meaning) -> Meaning:
        width = meaning.decide(nn.Identity())(self._value(meaning.reading)).shape[1]
        if self.actions is not None and width != self.actions.outputs:
            raise NoActions(width)
        return meaning

    def _only(self, places: list[int]) -> list[int]:
        """At most one: not the critic's, and of several that would act alike, the first."""
        if len(places) > 1:
            places = [place for place in places if not self._is_critics(place, places)] or places
        if len(places) > 1 and not all(self._act_alike(places[0], place) for place in places):
            raise self._unclear("which output is the action")
        return places[:1]

    def _act_alike(self, first: int, second: int) -> bool:
        if not all(isinstance(self.leaves[place], Tensor) for place in (first, second)):
            return False
        values = [self._value(at(self.call, place)) for place in (first, second)]
        values = [log(x) if self.discrete and are_probabilities(x) else x for x in values]
        return same_actions(values[0], values[1], self._space) if self.discrete else close(*values)

    def _unclear(self, what: str) -> InputError:
        example = "logits,value" if self.discrete else "value,action or mean,log-std"
        squashed = "" if self.discrete else " For a mean that tanh squashes, write tanh-mean."
        return InputError(
            f"{self.label} returns {outline(self.output)}, and it is not clear {what}. Name them "
            f"in order, as in --outputs {example}.{squashed}"
        )

    def _by_part(self, places: list[int]) -> list[int]:
        """An output for each part of a `MultiDiscrete` action, if they are that."""
        places = [place for place in places if self._width(place) != 1]
        fits = self.actions is not None and tuple(map(self._width, places)) == self.actions.choices
        return places if fits else []

    @cached_property
    def trace(self) -> Trace:
        return Trace(self.model, lambda model, *inputs: self.call(model, *inputs)[0], self.inputs)

    def _behind(self, place: int) -> set[int]:
        return self.trace.behind([self.trace.outputs[place]]).weights

    def _is_critics(self, place: int, among: list[int]) -> bool:
        """Whether the layers that only this output uses are named as a critic's."""
        own = self._behind(place).difference(*(self._behind(p) for p in among if p != place))
        names = [name for name, weight in self.model.named_parameters() if id(weight) in own]
        return bool(names) and all(map(_CRITIC.search, names))

    def _is_q_network(self, place: int) -> bool:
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

    def _are_probabilities(self, place: int, scores: Tensor) -> bool:
        if isinstance(self._space, spaces.MultiBinary):
            steps = self.trace.behind([self.trace.outputs[place]]).steps.values()
            last = [str(step.target) for step in steps][-2:]
            return any("sigmoid" in name for name in last) and bool(
                (scores.clamp(0, 1) == scores).all()
            )
        sizes = [*self.actions.choices] if self.actions is not None else scores.shape[1]
        return all(map(are_probabilities, scores.split(sizes, -1)))

    def _log_std(self) -> Tensor | None:
        size = None if self.actions is None else self.actions.outputs
        named = (
            p for n, p in self.model.named_parameters() if re.search("log_?std", n.split(".")[-1])
        )
        return next((each.flatten() for each in named if size in (None, each.numel())), None)

    def _is_coin(self, scores: Tensor) -> bool:
        """One number for two actions."""
        return self.actions is not None and self.actions.count == 2 and scores.shape[1] == 1

    def _width(self, place: int) -> int | None:
        """How many numbers it has for each observation."""
        shape = getattr(self.leaves[place], "shape", ())
        rows = next((length for length in shape if length != 1), None)
        return torch.Size(shape).numel() // self.rows if rows == self.rows else None

    def _fits(self, place: int, times: int = 1) -> bool:
        width = self._width(place)
        return bool(width) if self.actions is None else width == times * self.actions.outputs

    @property
    def _space(self) -> Any:
        return None if self.actions is None else self.actions.space

    def _value(self, reading: Reading, noise: float = 0.0, seed: int = 0) -> Tensor:
        with seeded(seed, "proof"), Noise(noise):
            return reading.output(self.model, *(each.clone() for each in self.inputs))[0]
