"""The environments of a measurement: built once, checked, and tabulated where they are finite."""

import math
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cached_property

from torch import Tensor

from regret._agent import Recognition
from regret._base.errors import InputError
from regret._base.seeding import seeded
from regret._base.settings import Preset
from regret._base.types import Json
from regret._environments.probe import Probe, check_pair, probe, training_aids
from regret._environments.returns import TrainingAids
from regret._environments.source import Source, resolve
from regret._environments.task import Task
from regret._environments.traits import Env
from regret._method.planning.options import Options
from regret._method.planning.training_env import TrainingEnv, training_env_of
from regret._runs.job import Keyed
from regret._values.denoising import can_redraw
from regret._values.evaluator import Evaluation
from regret._values.exact.history import best_with_memory
from regret._values.exact.model import FiniteModel, NotFinite
from regret._values.exact.tabulate import tabulate


@dataclass
class ProbedEnv:
    """One environment, behind the prefilters that wrap it."""

    source: Source
    wrapping: Recognition | None
    discount: float
    sampled: bool
    side_by_side: bool = True
    why_not_finite: str | None = field(default=None, init=False)
    """Set only for an environment that claims to be finite."""
    reproduced: set[object] = field(default_factory=set, init=False)
    """The recorded returns that agents have been seen to earn here."""

    @cached_property
    def probe(self) -> Probe:
        wrap = self.wrapping and self.wrapping.wrap
        return probe(self.source, wrap, discount=self.discount, side_by_side=self.side_by_side)

    @property
    def repeats(self) -> bool:
        return self.probe.repeats

    @property
    def warnings(self) -> tuple[str, ...]:
        """Why its numbers may not be the ones that the user meant. Each names the environment."""
        return self.probe.warnings

    @property
    def notes(self) -> tuple[str, ...]:
        return self.probe.notes

    @property
    def facts(self) -> Json:
        return self.probe.facts

    @cached_property
    def model(self) -> FiniteModel | None:
        if self.sampled or not self.probe.traits.finite:
            return None
        try:
            if self.probe.masked:
                raise NotFinite("it masks actions, which a table does not hold")
            with seeded(0, "tabulate"), self._made() as env:
                model = tabulate(env, self._made)
            model.weights(self.discount)
        except NotFinite as reason:
            self.why_not_finite = str(reason)
            return None
        return model

    @cached_property
    def known_optimum(self) -> tuple[float, str] | None:
        """V* and where it comes from, if that takes no training."""
        if self.model is not None:
            bound = best_with_memory(self.model, self.discount)
            if bound.attained:
                return bound.value, "exact"
        declared = self.probe.traits.optimal
        return None if declared is None or self.discount < 1 else (declared, "declared")

    @property
    def ceiling(self) -> float:
        """The return of an episode that lasts as long as it can, and pays the most at each step."""
        most, limit = self.probe.traits.max_reward, self.probe.step_limit
        if most is None or most < 0 or (limit is None and self.discount == 1):
            return math.inf
        if self.discount == 1:
            return most * (limit or 0)
        return most * (1 - self.discount ** (limit or math.inf)) / (1 - self.discount)

    @property
    def declared_worst(self) -> float | None:
        """Declarations are undiscounted, and only a return of 0 is the same with a discount."""
        worst = self.probe.traits.worst
        return worst if self.discount == 1 or worst == 0 else None

    @cached_property
    def redraws_noise(self) -> bool:
        with seeded(0, "probe"), self._made() as env:
            return can_redraw(env)

    @cached_property
    def key(self) -> Keyed:
        behaviour = self.probe.behaviour if self.repeats else None
        source = replace(self.source, registered=self.probe.registered)
        return Keyed.of(source, self.probe.classes, behaviour, self.model)

    def evaluation(self, seed: int, episodes: int, *, greedy: bool, device: str) -> Keyed:
        task = Task(self.key.value, seed, greedy, self.discount, device)
        key = Keyed.of((self.key, seed, episodes, greedy, self.discount, device, self.ceiling)).key
        return Keyed(Evaluation(task, self.model, episodes, self.ceiling), key)

    def _made(self) -> AbstractContextManager[Env]:
        return self.source.opened(self.wrapping and self.wrapping.wrap)


class EnvCache:
    """Remembers each environment, since a study meets the same ones in many rows.

    Args:
        side_by_side: False where only one copy will ever be alive, so that it may be a shared one.
    """

    def __init__(self, *, side_by_side: bool = True) -> None:
        self._side_by_side = side_by_side
        self._known: dict[str, ProbedEnv] = {}
        self._training_envs: dict[int, tuple[object, TrainingEnv]] = {}
        self._aids: dict[str, TrainingAids] = {}
        self.teachers: dict[tuple[int, str], object] = {}

    def pair(self, options: Options) -> tuple[ProbedEnv, ProbedEnv]:
        """The training and the test environment; the same one twice if there is no test."""
        whose = options.teacher if options.wrappers == "teacher" else options.supplied
        own, source = self.training_env(whose), resolve(options.train, options.obs_key)
        train = self.completed(source, options.train_arg, options.train_shift, own, options)
        if options.test is not None:
            own = own if options.wrappers in ("apply", "teacher") else own.beside(train.source)
            source = resolve(options.test, options.obs_key)
            test = self.completed(source, options.test_arg, options.test_shift, own, options)
        elif options.has_test:
            test = self._probed(train.source.changed(options.test_arg, options.test_shift), options)
        else:
            test = train
        check_pair(train.probe, test.probe)
        if options.obs_key not in (None, "all") and not (train.probe.keyed or test.probe.keyed):
            raise InputError(
                f"--obs-key chooses entries of a Dict or Tuple observation, but "
                f"{train.source.label} shows one array. Leave it out."
            )
        return train, test

    def training_env(self, supplied: object) -> TrainingEnv:
        if id(supplied) not in self._training_envs:  # Holding it keeps the id its own.
            self._training_envs[id(supplied)] = supplied, training_env_of(supplied)
        return self._training_envs[id(supplied)][1]

    def behind(self, probed: ProbedEnv, recognition: Recognition) -> ProbedEnv:
        """The same environment as an agent with these prefilters meets it."""
        wrapping = [part for part in recognition.prefilters if hasattr(part, "wrap")]
        if not wrapping:
            return probed
        return self._remembered(replace(probed, wrapping=Recognition(_unchanged, wrapping)))

    def completed(
        self,
        source: Source,
        arguments: Mapping[str, object],
        shifts: object,
        own: TrainingEnv,
        options: Options,
    ) -> ProbedEnv:
        """With its arguments, the agent's own wrappers, and then its shifts."""
        source = own.completed(source, arguments, options.wrappers)
        probed = self._probed(source.changed(None, shifts), options)
        if not (chosen := _preset_arguments(probed.probe.traits.presets, options, own)):
            return probed
        return self._probed(replace(probed.source, arguments=chosen | source.arguments), options)

    def _probed(self, source: Source, options: Options) -> ProbedEnv:
        def probed(source: Source) -> ProbedEnv:
            return self._remembered(
                ProbedEnv(source, None, options.discount, options.sampled, self._side_by_side)
            )

        source = replace(source, undone=TrainingAids(), masks=True)
        if options.rewards == "task" and source.may_have_wrappers:
            unshifted = replace(source, shifts=())
            if (key := Keyed.of(unshifted).key) not in self._aids:
                self._aids[key] = training_aids(unshifted)
            source = replace(source, undone=self._aids[key])
        found = probed(source)
        ignored = options.masks == "off" and found.probe.masked
        return probed(replace(source, masks=False)) if ignored else found

    def _remembered(self, probed: ProbedEnv) -> ProbedEnv:
        facts = (
            probed.source,
            probed.source.label,
            probed.source.notes,
            probed.wrapping,
            probed.discount,
            probed.sampled,
        )
        return self._known.setdefault(Keyed.of(facts).key, probed)


def _preset_arguments(presets: Mapping[str, Preset], options: Options, own: TrainingEnv) -> Json:
    """They suit the agents that regret trains, and would change the task of any other."""
    arguments = dict(presets[options.preset].arguments) if options.preset in presets else {}
    if own.action_repeat is None:
        return arguments if options.agent is None and options.teacher is None else {}
    repeats = any("action_repeat" in preset.arguments for preset in presets.values())
    return arguments | ({"action_repeat": own.action_repeat} if repeats else {})


def _unchanged(observations: Tensor) -> Tensor:
    return observations
