"""The paper's three-state examples, computed exactly, beside its figures and two errata."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from regret import InputError, Result, Results, Study
from regret.envs import ThreeStates
from regret.exhibits import Exhibits, Numeral, Table
from regret.studies._recognisers import Colour, Shape, Timestamp, agent

_DISCOUNT = 0.9
_DELTA = 0.1
_NOISY, _COLOUR, _TIMESTAMP = (
    "Noisy recogniser and head",
    "Colour recogniser",
    "Timestamp recogniser",
)

_PRINTED = {
    _NOISY: {"V*": 4.263, "V_retrained": 3.992, "R_rec": 0.271, "V_train": 3.680, "R_dec": 0.312},
    _COLOUR: {
        "V*": 4.737,
        "V_test": 2.360,
        "GR": 2.377,
        "V_retrained": 2.989,
        "GR_rec": 1.748,
        "GR_dec": 0.629,
    },
    _TIMESTAMP: {"V_test": 0.900, "GR": 3.837, "GR_rec": 0.0, "GR_dec": 3.837},
}
"""The figures of section 3.1 and appendix A, for comparison only."""

_ERRATA = {
    _NOISY: "Section 3.1 adds the recogniser's and the head's chances of a wrong action. They "
    "compose instead: a head that acts at random also discards the recogniser's mistakes.",
    _COLOUR: "Appendix A values the best head, which always takes action 1, from state 0. The test "
    "environment starts in state 1.",
}
_HARMLESS = {"preset", "steps", "head_steps", "episodes", "seeds", "seed", "device"}
_HARMLESS |= {"out", "workers", "scheduler", "progress", "tensorboard"}


class _Figure(NamedTuple):
    example: str
    quantity: str
    computed: float
    printed: float
    with_erratum: float | None
    """What comes out if the paper's slip is repeated, where that changes the figure."""
    erratum: str | None


class _WorkedExamples(Study):
    def run(self, **options: Any) -> Results:
        if fixed := sorted(options.keys() - _HARMLESS):
            raise InputError(
                f"The worked examples are the paper's own, so --{fixed[0].replace('_', '-')} does "
                "not apply. To vary them, run "
                "`regret decompose --train ThreeStatesTrain --test ThreeStatesTest`."
            )
        return super().run(**options)


def _exhibits(results: Results) -> Exhibits:
    header = ["Example", "Quantity", "Computed", "Printed", "With the slip"]
    rows = [
        (f.example, f.quantity, _precise(f.computed), f.printed, _precise(f.with_erratum))
        for f in (_Figure(**row) for row in results.to_dict()["rows"])
    ]
    caption = f"Discounted returns, not shares of the scale. γ = {_DISCOUNT}, δ = {_DELTA}."
    return {
        "worked-examples": Table(header, rows, caption),
        "errata": Table(["Example", "The paper's slip"], list(_ERRATA.items())),
    }


def _figures(results: Results) -> Iterator[_Figure]:
    slips = _slips()
    for example, result in zip(_PRINTED, results, strict=True):
        computed, slipped = _in_returns(result, {}), _in_returns(result, slips.get(example, {}))
        for quantity, printed in _PRINTED[example].items():
            value, other = computed[quantity], slipped[quantity]
            slip = (None, None) if np.isclose(value, other) else (other, _ERRATA[example])
            yield _Figure(example, quantity, value, printed, *slip)


def _in_returns(result: Result, replaced: Mapping[str, float]) -> dict[str, float]:
    """The result's values, and its regrets before they are divided by the scale."""
    data = result.to_dict()
    name, best = data["split"], data["reference"]["value"]
    values = {key: each["mean"] for key, each in data["summary"].items() if key.startswith("V_")}
    values |= replaced
    own, retrained = values["V_test" if name == "GR" else "V_train"], values["V_retrained"]
    regrets = {name: best - own, f"{name}_rec": best - retrained, f"{name}_dec": retrained - own}
    return {"V*": best, **values, **regrets}


def _slips() -> dict[str, dict[str, float]]:
    """The two values that the paper gets wrong, computed its way."""
    wrong = _DELTA * np.array([1 / 3, 1 / 3, 2 / 3]) + _DELTA / 2
    return {
        _NOISY: {"V_train": _value([1 - wrong[0], 1 - wrong[1], wrong[2]])},
        _COLOUR: {"V_retrained": _value([1, 1, 1])},
    }


def _value(chance_of_action_1: Sequence[float]) -> float:
    """From state 0, by solving V = r + γPV."""
    env, moves, rewards = ThreeStates(), np.zeros((3, 3)), np.zeros(3)
    for state, chance in enumerate(chance_of_action_1):
        for action, weight in enumerate((1 - chance, chance)):
            env.set_state((state, 0))
            rewards[state] += weight * env.step(action)[1]
            moves[state, env.get_state()[0]] += weight
    return float(np.linalg.solve(np.eye(3) - _DISCOUNT * moves, rewards)[0])


def _precise(value: float | None) -> Numeral | None:
    return None if value is None else Numeral(f"{value:z.4f}")


STUDY = _WorkedExamples(
    "ThreeStatesTrain",
    agents={
        _NOISY: {"agent": agent(Shape(_DELTA), _DELTA)},
        _COLOUR: {"agent": agent(Colour()), "test": "ThreeStatesTest"},
        _TIMESTAMP: {"agent": agent(Timestamp()), "test": "ThreeStatesTest"},
    },
    exhibits=_exhibits,
    rows=lambda results: [figure._asdict() for figure in _figures(results)],
    discount=_DISCOUNT,
    seeds=1,
    head_steps=1,  # The exact head finds the best one, so PPO need not.
)
