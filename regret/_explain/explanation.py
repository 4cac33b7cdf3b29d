"""From moments in both environments to an explanation, as plain data."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from regret._agent import Agent
from regret._base.errors import InputError
from regret._base.seeding import seeded
from regret._base.types import Array, Json
from regret._environments.task import Task
from regret._explain import drift
from regret._explain.layers import FEATURES, Layer, activations, layers_of
from regret._explain.moments import Moments, Sample, share_their_state
from regret._explain.probes import FEWEST_EPISODES, Regressor, Score, Variable
from regret._explain.sentences import listed, sentences, unreadable
from regret._explain.variables import Labels, Reading, can_score, fate, read
from regret._pairs import Pairs
from regret._spaces.actions import Actions
from regret._spaces.images import sides

STATUSES = ("lost", "weakened", "dropped", "unclear", "recoded", "kept", "unreadable")
_SMALLEST_PICTURE = 5


@dataclass(frozen=True)
class Effort:
    moments: int
    layers: int
    width: int
    """The most numbers that a probe reads."""
    updates: int
    """Of each small network."""
    pictures: bool


FULL = Effort(moments=4000, layers=20, width=1024, updates=600, pictures=True)
BRIEF = Effort(moments=3000, layers=8, width=512, updates=120, pictures=False)
"""For the section in a split's report."""


def explain_pairs(agent: Agent, pairs: Pairs, train: Task, test: Task) -> Json | None:
    """A split's brief explanation. None where its pairs are too few, or not of one state."""
    sample = Sample.of(pairs, BRIEF.moments, test.device)
    with seeded(test.seed, "explain"):
        if _episodes(sample) < FEWEST_EPISODES or not share_their_state(agent, train, test):
            return None
        with test.open(1) as (env,):
            return explain_sample(agent, env.actions, sample, BRIEF)[0]


def explain_features(pairs: Pairs, seed: int) -> Json | None:
    """Probes of the student's stored features alone, which takes no pass of its encoder."""
    features = pairs.shown.features
    moments = Moments(np.empty(0), torch.empty(0), pairs.episode, pairs.state, "cpu")
    if _episodes(sample := Sample(moments, moments, paired=True)) < FEWEST_EPISODES:
        return None
    variables, notes = _variables(sample)
    labels = Labels(moments, variables)
    with seeded(seed, "explain"):
        if features.shape[1] > FULL.width:
            scaled = (features - features.mean(0)) / (features.std(0) + 1e-12)
            features = scaled @ torch.randn(features.shape[1], FULL.width)
        found = [read(Regressor(features.numpy(), labels.folds), labels, FULL.updates)]
    facts = _probes(variables, [FEATURES], found, found, paired=True)
    sizes = {"moments": len(moments), "episodes": _episodes(sample), "layers": [FEATURES.name]}
    rest = {"shifted": False, "paired": True, "drift": [], "agreement": None, "notes": notes}
    return unreadable(facts) | facts | sizes | rest


def explain_sample(
    agent: Agent,
    actions: Actions,
    sample: Sample,
    effort: Effort,
    draw: Callable[[Array], Array | None] | None = None,
) -> tuple[Json, dict[str, Array]]:
    """The facts that docs/explain.md lists, and the pictures that go with them."""
    if _episodes(sample) < FEWEST_EPISODES:
        raise InputError(
            f"Probes are fitted, tuned and scored on different episodes, which takes at least "
            f"{FEWEST_EPISODES}, but the observations come from {_episodes(sample)}."
        )
    shifted = sample.test is not sample.train
    variables, notes = _variables(sample)
    labels = [Labels(moments, variables) for moments in (sample.train, sample.test)]
    layers = layers_of(agent.recognition, sample.train, effort.layers)
    clean, known = activations(agent.recognition, layers, sample.train, effort.width)
    shown, features = clean, known
    if shifted:
        shown, features = activations(agent.recognition, layers, sample.test, effort.width)

    train, test, drifts = [], [], []
    for layer, here, there in zip(layers, clean, shown, strict=True):
        regressors = [Regressor(here.numpy(), labels[0].folds)] * 2
        train.append(read(regressors[0], labels[0], effort.updates, (there.numpy(), labels[1])))
        if sample.paired and torch.equal(here, there):
            test.append(train[-1])
        else:
            regressors[1] = Regressor(there.numpy(), labels[1].folds)
            test.append(read(regressors[1], labels[1], effort.updates))
        if shifted and sample.paired:
            apart = drift.drift(here, there, regressors[1], labels[1].folds)
            drifts.append({"layer": layer.name, **apart})

    chosen = agreement = None
    if agent.decision is not None and shifted and sample.paired:
        both = [each.to(sample.train.device) for each in (known, features)]
        chosen, now = (drift.greedy_actions(agent.decision, actions, each) for each in both)
        real_valued = actions.scale is not None
        agreement = drift.agreement(chosen, now, sample.train.episode, real_valued=real_valued)

    facts = _probes(variables, layers, train, test, paired=sample.paired) | {
        "layers": [layer.name for layer in layers],
        "modules": {layer.name: layer.module for layer in layers},
        "drift": drifts,
        "agreement": agreement,
        "confused": [],
        "shifted": shifted,
        "paired": sample.paired,
        "moments": len(sample.train),
        "episodes": _episodes(sample),
        "notes": notes,
    }
    if not sample.paired:
        notes.append(
            "The two environments do not stay in step, so the agent played in each alone, and "
            "may have met other states. Drift, the agreement of actions, the decoding map and "
            "confused pairs need the same moment in both, and are left out."
        )
        if any(name.startswith("observation[") for name in variables):
            notes.append(
                "Nothing is known of the true state, so each environment's own observation stands "
                "in for it, and what the test hides there cannot show as lost. Give --state."
            )
    found: dict[str, Array] = {}
    shape = sample.train.observations.shape[1:]
    if effort.pictures and len(shape) > 1 and min(sides(shape)) >= _SMALLEST_PICTURE:
        from regret._explain import pictures  # Captum takes a second to import.

        if min(sides(shape)) >= pictures.CELLS:
            found |= pictures.saliency(agent, sample, [known, features])
            if sample.paired:
                found |= pictures.decoding_maps(sample, regressors)
        if shifted and sample.paired:
            both = [known, features]
            pairs, facts["confused"] = pictures.confused_pairs(agent, sample, both, chosen, draw)
            found |= pairs
    return sentences(facts) | facts, found


def _episodes(sample: Sample) -> int:
    return min(len(np.unique(moments.episode)) for moments in (sample.train, sample.test))


def _variables(sample: Sample) -> tuple[dict[str, Variable], list[str]]:
    """Those that can be probed in either environment, and notes on the rest."""
    both, variables = (sample.train, sample.test), {}
    left_out: dict[str, list[str]] = {}
    for name in dict.fromkeys([*sample.train.state, *sample.test.state]):
        values = np.concatenate([each.state[name] for each in both if name in each.state])
        scored = [can_score(each, name) for each in both]
        if any(scored):
            variables[name] = Variable.of(values)
        if all(scored):
            continue
        if any(scored):
            why = f"Scored only in {'training' if scored[0] else 'the test'}, since it varies there"
        elif len(np.unique(values[np.isfinite(values)])) > 1:
            why = "Left out, since it varies in too few episodes"
        else:
            why = "Left out, since it never varies"
        left_out.setdefault(why, []).append(name)
    notes = [f"{why}: {listed(names, 8)}." for why, names in left_out.items()]
    return variables, notes


def _probes(
    variables: Mapping[str, Variable],
    layers: Sequence[Layer],
    train: Sequence[Mapping[str, Reading]],
    test: Sequence[Mapping[str, Reading]],
    *,
    paired: bool,
) -> Json:
    """`probes`, `variables` with the worst off first, and the losses."""
    rows, summaries = list[Json](), list[Json]()
    for name, variable in variables.items():
        for layer, here, there in zip(layers, train, test, strict=True):
            place = {"variable": name, "layer": layer.name, "at_cut": layer is layers[-1]}
            rows.append(place | dict(_columns(here.get(name), there.get(name))))
        along = ([each[name] for each in side if name in each] for side in (train, test))
        status, at = fate(*along, paired=paired)
        summaries.append(
            {"variable": name, "status": status, "layer": None if at is None else layers[at].name}
            | {"score": "R2" if variable.classes is None else "accuracy"}
            | {side: rows[-1][side] for side in ("train", "test")}
        )
    summaries.sort(key=lambda each: (STATUSES.index(each["status"]), -(each["train"] or 0)))
    return {"variables": summaries, "probes": rows} | _losses(train, test)


def _losses(train: Sequence[Mapping[str, Reading]], test: Sequence[Mapping[str, Reading]]) -> Json:
    """The mean fall of the scores at the cut, and the part of it that the input still holds."""
    scores = [
        [layer[name].best.value for layer in (train[-1], test[0], test[-1])]
        for name in train[-1]
        if name in test[-1]
    ]
    if not scores:
        return {"loss": None, "encoder_loss": None}
    before, in_input, after = np.transpose(scores)
    falls = {"loss": before - after, "encoder_loss": np.minimum(before, in_input) - after}
    return {key: float(fall.clip(0).mean()) for key, fall in falls.items()}


def _columns(train: Reading | None, test: Reading | None) -> Iterator[tuple[str, float | None]]:
    scores: dict[str, Score | None] = {}
    for suffix, probe in (("", "best"), ("_linear", "linear"), ("_network", "network")):
        for side, reading in (("train", train), ("test", test)):
            scores[side + suffix] = getattr(reading, probe, None)
    for name, score in (scores | {"transfer": train.transfer if train else None}).items():
        yield from zip((name, f"{name}_low", f"{name}_high"), score or [None] * 3, strict=True)
