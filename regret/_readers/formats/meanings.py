"""What the outputs of a user's network mean.

`--outputs` decides. Without it, the owner's code does: an action that it returns, a distribution,
or the keys and layers that it has named. Where two readings remain, nothing is guessed.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import torch
from gymnasium import spaces
from torch import Tensor, distributions, nn

from regret._agent import Decision
from regret._base.errors import InputError
from regret._readers.cutting.proof import close, same_actions
from regret._readers.draws import Reparameterised
from regret._readers.formats import readings
from regret._readers.formats.calls import Call
from regret._readers.formats.outputs import Outputs, outline
from regret._readers.formats.readings import Reading, at
from regret._readers.layers import are_probabilities, gaussian, log
from regret._readers.policy import Decide

_BY_PARAMETERS = (
    distributions.Categorical | distributions.OneHotCategorical | distributions.Bernoulli
)
_SCORES = ("logits", "probabilities", "q-values")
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


def meaning_of(out: Outputs) -> Meaning:
    """Raises NoActions, or InputError where the outputs have several meanings."""
    taken = _actions_taken(out)
    found = _of_action(out, taken[0]) if taken else None
    if found := found or _of_distributions(out) or _of_named(out):
        return found
    if taken:
        raise InputError(
            f"No layer of {out.label} gives the actions that its {out.call.method} takes, so "
            "it cannot be split faithfully. Return its logits, Q-values or mean action from "
            "forward and say so with --outputs, or give the halves to regret.Agent."
        )
    return _of_unnamed(out)


def _actions_taken(out: Outputs) -> list[int]:
    """The place of an action that the owner's code has chosen, if there is one."""
    free = [place for place, role in enumerate(out.roles) if role in (None, "action")]
    if out.discrete:
        return [place for place in free if _is_choice(out, place)][:1]
    fitting = [place for place in free if out.fits(place)]
    if named := [place for place in fitting if out.roles[place]]:
        return named[:1]
    # A drawn action follows its noise. Its log-probability and a value do not.
    tried = {p: [out.value(at(out.call, p), z) for z in (-3.0, 0.0, 3.0)] for p in fitting}
    drawn = [
        p for p, (a, b, c) in tried.items() if ((b - a) * (c - b) >= 0).all() and (a != c).any()
    ]
    if drawn or out.call.method == "forward":
        return out.only(drawn)
    return fitting[:1] if out.call.method.endswith("_and_value") else out.only(fitting)


def _is_choice(out: Outputs, place: int) -> bool:
    assert out.actions is not None
    if out.width(place) is None:
        return False
    leaf = torch.as_tensor(out.leaves[place])
    if not leaf.is_floating_point():
        return True
    whole = torch.equal(leaf, leaf.round()) and out.width(place) == len(out.actions.choices)
    witness = at(out.call, place)
    return whole and readings.scores_behind(out.model, out.inputs, witness)[0] is not None


def _of_action(out: Outputs, place: int) -> Meaning | None:
    witness = at(out.call, place, convert=readings.action_of)
    if out.discrete:
        return _of_choice(out, place, witness)
    tried = [out.value(witness, noise) for noise in (0.0, 1.0)]
    if not close(tried[0], out.value(witness, seed=1)):
        raise InputError(
            f"{out.label} draws its actions from a distribution whose greedy action is not "
            "known. Give the halves to regret.Agent, with a head that has `sample`."
        )
    drawn = not close(*tried)
    if not drawn and isinstance(out.leaves[place], Tensor):
        return Meaning(witness, Decision, witness)
    for reading, decide in _gaussians(out) if drawn else _before_numpy(out):
        with suppress(Exception):  # It is not this layer.
            head, value = decide(nn.Identity()), out.value(reading)
            found = (head.sample(value, torch.full_like(tried[0], z)) for z in (0.0, 1.0))
            if all(map(partial(same_actions, space=out.space), found, tried)):
                return Meaning(reading, decide, witness)
    return Meaning(witness, _reparameterised if drawn else Decision, witness)


def _before_numpy(out: Outputs) -> Iterator[tuple[Reading, Decide]]:
    """The action as a tensor, which can be trained through."""
    if len(out.inputs) == 1:
        yield at(Call("forward", out.call.layout), 0), Decision
    yield from ((layer, Decision) for layer in out.layers())


def _gaussians(out: Outputs) -> Iterator[tuple[Reading, Decide]]:
    """The two usual ones, whose heads are simpler than the code that draws from them."""
    if (log_std := out.log_std()) is not None:
        for layer in out.layers():
            yield layer, partial(Decision, log_std=log_std)
    if isinstance(out.space, spaces.Box) and len(out.inputs) == 1:
        forward = Call("forward", out.call.layout)
        yield at(forward, 0, 1, convert=readings.side_by_side), gaussian(out.space)


def _of_choice(out: Outputs, place: int, witness: Reading) -> Meaning | None:
    assert out.actions is not None
    reading = readings.chosen(out.call, place)
    scores, sampled = readings.scores_behind(out.model, out.inputs, witness)
    if scores is None:
        return None
    if scores.shape[1] != out.actions.outputs and not out.is_coin(scores):
        raise NoActions(scores.shape[1])
    if out.is_coin(scores):
        return Meaning(reading.then(readings.two_logits), Decision) if sampled else None
    # With no noise, a draw gives the likeliest choice, which the code must hand over as it is.
    taken = out.value(witness)
    if taken.shape[1] == len(out.actions.choices) and not same_actions(
        scores, taken.long(), out.space
    ):
        return None
    if not sampled:
        return Meaning(reading, GREEDY, witness)
    for layer in out.layers():  # Its logits as they are, before any normalisation.
        with suppress(Exception):
            if same_actions(out.value(layer), scores, out.space):
                return Meaning(layer, Decision, witness)
    return Meaning(reading, Decision, witness)


def _of_distributions(out: Outputs) -> Meaning | None:
    places = [
        place
        for place, leaf in enumerate(out.leaves)
        if out.roles[place] not in ("value", "state", "-") and hasattr(leaf, "sample")
    ]
    found = [readings.inside(out.leaves[place]) for place in places]
    if places and all(isinstance(each, _BY_PARAMETERS) for each in found):
        return _of_scores(out, at(out.call, *places, convert=readings.logits_of), "logits")
    if not (places := out.only(places)):
        return None
    if type(readings.inside(out.leaves[places[0]])) is distributions.Normal:
        reading = at(out.call, places[0], convert=readings.mean_and_spread)
        return _sized(out, Meaning(reading, gaussian()))
    return _of_action(out, places[0])


def _of_named(out: Outputs) -> Meaning | None:
    def named(role: str) -> list[int]:
        places = [place for place, each in enumerate(out.roles) if each == role]
        return [place for place in places if hasattr(out.leaves[place], "shape")]

    for role in () if isinstance(out.space, spaces.Box) else _SCORES:
        places = [place for place in named(role) if out.fits(place)]
        if places := places[:1] or (named(role) if out.names else out.by_part(named(role))):
            return _of_scores(out, at(out.call, *places, convert=readings.side_by_side), role)
    if out.discrete:
        return None
    if named("alpha") and named("beta"):
        convert = partial(readings.beta_draw, out.actions.bounds if out.actions else None)
        reading = at(out.call, *named("alpha"), *named("beta"), convert=convert)
        return _sized(out, Meaning(reading, _reparameterised))
    if not (means := named("tanh-mean") or named("mean")):
        return None
    squash = out.space if named("tanh-mean") and isinstance(out.space, spaces.Box) else None
    if spread := named("log-std") or named("std"):
        convert = partial(readings.with_spread, logged=bool(named("log-std")))
        reading = at(out.call, means[0], spread[0], convert=convert)
        if not out.names and out.weights_behind(spread[0]) & out.weights_behind(means[0]):
            raise out.unclear("whether its caller squashes the action with tanh, as SAC does")
        return _sized(out, Meaning(reading, gaussian(squash)))
    if squash is not None:
        raise InputError("In --outputs, tanh-mean goes with log-std or std.")
    return _sized(out, Meaning(at(out.call, means[0]), partial(Decision, log_std=out.log_std())))


def _of_unnamed(out: Outputs) -> Meaning:
    free = [p for p, role in enumerate(out.roles) if role in (None, "action") and out.width(p)]
    if out.names:
        raise InputError(
            f"--outputs names nothing from which {out.label} could act in {out.space}. "
            f"It returns {outline(out.output)}."
        )
    for place in free if isinstance(out.space, spaces.Discrete) else ():
        for name in ("atoms", "support"):
            atoms = getattr(out.model, name, None)
            if torch.is_tensor(atoms) and out.fits(place, times=atoms.numel()):
                logits = not are_probabilities(out.leaves[place].reshape(-1, atoms.numel()))
                return Meaning(readings.expected(out.call, place, name, logits), GREEDY)
    places = out.only([place for place in free if out.fits(place)]) or out.by_part(free)
    if not places:
        widths = [out.width(place) for place in [*free, *range(len(out.leaves))]]
        raise NoActions(next(filter(None, widths), 0))
    reading = at(out.call, *places, convert=readings.side_by_side)
    log_std = out.log_std()
    if isinstance(out.space, spaces.Box) or (out.actions is None and log_std is not None):
        return Meaning(reading, partial(Decision, log_std=log_std))
    if out.is_q_network(places[0]):
        return _of_scores(out, reading, "q-values")
    probable = out.gives_probabilities(places[0], out.value(reading))
    return _of_scores(out, reading, "probabilities" if probable else "logits")


def _of_scores(out: Outputs, reading: Reading, role: str) -> Meaning:
    scores = out.value(reading)
    coins = out.is_coin(scores) or isinstance(out.space, spaces.MultiBinary)
    if role == "probabilities":
        if not ((scores >= 0) & (scores <= 1 + 1e-5)).all():
            raise InputError(
                f"{out.label} gives numbers from {scores.min():.3g} to {scores.max():.3g}, "
                "which are not probabilities. Check --outputs."
            )
        reading = reading.then(readings.log_odds if coins else log)
    if out.is_coin(scores):
        reading = reading.then(readings.two_logits)
    return _sized(out, Meaning(reading, GREEDY if role == "q-values" else Decision))


def _sized(out: Outputs, meaning: Meaning) -> Meaning:
    width = meaning.decide(nn.Identity())(out.value(meaning.reading)).shape[1]
    if out.actions is not None and width != out.actions.outputs:
        raise NoActions(width)
    return meaning
