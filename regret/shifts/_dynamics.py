"""Other physics under the same observations and actions."""

import copy
import hashlib
import pickle
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from functools import partial
from numbers import Integral, Real

from regret._base.errors import InputError, unknown
from regret._base.types import Json
from regret._base.written import parse_switch
from regret._environments.shift import InBatch
from regret._environments.traits import Env
from regret.shifts._checked import CheckedShift
from regret.shifts._knobs import Knob, knobs_of, standard_factors
from regret.shifts._trial import random_play, undisturbed

Values = Mapping[str, object]

_TRIALS = (8, 128, 2048)  # Steps of random play. Most changes show in the first.


class Dynamics(CheckedShift):
    """Set attributes of the environment, or scale MuJoCo's gravity, mass, friction and damping.

    The environment itself is altered. An attribute that changes nothing in random play is an error.

    >>> env = Dynamics(gym.make("CartPole-v1"), length=1.0, force_mag=5)

    Args:
        attributes: Their new values. In MuJoCo and DeepMind Control, `gravity`, `mass`, `friction`
            and `damping` are factors. With none, the task's standard change is made.
        share: How far each number moves from its own value to the new one; 1 by default.
        severity: `share` is the severity.
    """

    changes = frozenset({"dynamics"})

    def __init__(
        self,
        env: Env,
        *,
        share: float | None = None,
        severity: float | None = None,
        **attributes: object,
    ) -> None:
        super().__init__(env, severity)
        [amount] = self._strength(share=share)
        share, knobs = self._share("share", amount, 1), knobs_of(env.unwrapped)
        self._task = type(env.unwrapped).__name__
        self.attributes: dict[str, object] = {}
        """The values that were set."""
        for name, value in (attributes or self._standard(knobs)).items():
            if name not in knobs:
                public = [known for known in knobs if not known.startswith("_")]
                raise unknown(f"attribute of {self._task},", name, public)
            if (moved := self._towards(name, knobs[name], value, share)) != knobs[name].own:
                self.attributes[name] = moved
        if not self.changes:
            return
        if not self.attributes:
            raise InputError(
                f"The shift dynamics changes nothing: {self._task} has those values already. "
                "Give others, or severity=0 for no shift."
            )
        try:
            for name in self.attributes:
                self._check_it_matters(name, knobs)
        except BaseException:
            self._set(knobs, {})
            raise
        self._set(knobs, self.attributes)

    @staticmethod
    def _scale(severity: float) -> Json:
        return {"share": severity}

    def _in_batch(self) -> InBatch:
        return InBatch()  # A batch takes its attributes from the environment.

    def _standard(self, knobs: Mapping[str, Knob]) -> Values:
        if not (factors := standard_factors(self.env.unwrapped)):
            raise InputError(
                f"The shift dynamics has no standard change for {self._task}. Name an attribute "
                "and its new value, as in dynamics:gravity=20."
            )
        return {name: self._number(name, knobs[name].own) * by for name, by in factors.items()}

    def _towards(self, name: str, knob: Knob, value: object, share: float) -> object:
        """A flag or a text takes its new value at any share above 0."""
        if isinstance(knob.own, bool):
            return parse_switch(name, value)
        if not isinstance(knob.own, Real):
            if not isinstance(value, str):
                raise self._wrong(name, "text", value)
            return value
        new = self._number(name, value, knob.least)
        moved = new if share == 1 else float(knob.own) + share * (new - float(knob.own))
        return int(moved) if isinstance(knob.own, Integral) and moved.is_integer() else moved

    def _check_it_matters(self, name: str, knobs: Mapping[str, Knob]) -> None:
        """In the bare environment, since wrappers may hide a change or remember the trial."""
        matters = self._matters(name, partial(self._play, self.env.unwrapped, knobs))
        if matters is None:  # BipedalWalker's episodes depend on those before them.
            self._set(knobs, {})
            with suppress(TypeError, pickle.PicklingError):  # It cannot be copied.
                matters = self._matters(name, self._play_a_copy)
        if matters is None:
            raise InputError(
                f"The shift dynamics cannot tell whether {name} changes anything, since the same "
                f"seed and actions give {self._task} different episodes. Draw its chance from "
                "self.np_random, or pass the value to its constructor with --test-arg."
            )
        if not matters:
            raise InputError(
                f"The shift dynamics changes nothing by {name}: {_TRIALS[-1]:,} random steps of "
                f"{self._task} were the same without it. It may be unused, set again at each "
                "reset, or read only when the environment is built. Name the attribute that its "
                "step reads, or pass it to the constructor with --test-arg."
            )

    def _matters(self, name: str, play: Callable[[Values, int], bytes]) -> bool | None:
        """None if play does not repeat. The others stay set: wind_power needs enable_wind."""
        others = {other: value for other, value in self.attributes.items() if other != name}
        for steps in _TRIALS:
            if (without := play(others, steps)) != play(self.attributes, steps):
                return True if without == play(others, steps) else None
        return False

    def _play(self, core: Env, knobs: Mapping[str, Knob], values: Values, steps: int) -> bytes:
        """A hash of random play."""
        self._set(knobs, values)
        digest = hashlib.sha256()
        with undisturbed(core):
            for outcome in random_play(core, steps, hold=0.9):
                digest.update(pickle.dumps(outcome))
        return digest.digest()

    def _play_a_copy(self, values: Values, steps: int) -> bytes:
        with closing(copy.deepcopy(self.env.unwrapped)) as core:
            return self._play(core, knobs_of(core), values, steps)

    def _set(self, knobs: Mapping[str, Knob], values: Values) -> None:
        """Those of its attributes that have no value go back to their own."""
        names = sorted(self.attributes, key=lambda name: knobs[name].derived)
        for name in names:
            knobs[name].turn(knobs[name].own)
        for name in filter(values.__contains__, names):
            knobs[name].turn(values[name])
