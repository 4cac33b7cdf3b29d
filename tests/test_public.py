"""The names that programs may rely on. A line can join public.txt, but never leave it."""

import inspect
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
import typer.main
from runs.helpers import command

import regret
from regret._cli import app
from regret._method.planning.options import Execution, Options, names

LISTED = set(Path(__file__).with_name("public.txt").read_text().splitlines())
MODULES = (
    regret,
    regret.envs,
    regret.exhibits,
    regret.objectives,
    regret.prefilters,
    regret.shifts,
)


def arguments(name, function):
    """Each with its position, where a caller can rely on that."""
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        if each.kind is each.KEYWORD_ONLY:
            yield f"{name}({each.name}=)"
        elif each.kind is each.POSITIONAL_OR_KEYWORD:
            yield f"{name}({place}: {each.name})"


def python_names():
    for module in MODULES:
        for short in module.__all__:
            name, value = f"{module.__name__}.{short}", getattr(module, short)
            yield name
            if inspect.isfunction(value):
                yield from arguments(name, value)
            elif inspect.isclass(value):
                yield from class_names(name, value)
    yield from (f"option {name}" for name in names(Options) + names(Execution))


def class_names(name, cls):
    if not issubclass(cls, Exception | str | regret.Result | regret.Results):  # No own arguments.
        yield from arguments(name, cls)
    if cls.__name__ in (
        *regret.__all__,
        "Table",
    ):  # The others' methods are Gymnasium's and torch's.
        ours = [base for base in cls.__mro__ if base.__module__.startswith("regret")]
        fields = getattr(cls, "__dataclass_fields__", ())
        for member in {key for base in ours for key in vars(base) if key[0] != "_"} - {*fields}:
            yield f"{name}.{member}"
            if inspect.isfunction(method := getattr(cls, member)):
                static = isinstance(inspect.getattr_static(cls, member), staticmethod)
                yield from arguments(f"{name}.{member}", method if static else method.__get__(cls))


def flags():
    for name, found in typer.main.get_command(app).commands.items():
        yield from (f"regret {name} {flag}" for each in found.params for flag in each.opts)


def test_nothing_public_is_lost():
    assert LISTED - {*python_names(), *flags()} == set()


def test_nothing_becomes_public_by_accident():
    assert {*python_names(), *flags()} - LISTED == set()


BRIEF = {"seeds": 1, "head_steps": 8, "episodes": 4, "learner": "ppo:envs=2,rollout=4"}
BRIEF |= {"protocol": "paper", "workers": 1}


class Coin(gym.Env):
    """Shows a side, and pays 3 for naming it."""

    observation_space, action_space = gym.spaces.Box(-9, 9, (2,)), gym.spaces.Discrete(2)
    regret_traits = regret.Traits(finite=True, max_steps=1, worst=-1.0)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.side = int(self.np_random.integers(2))
        return np.eye(2, dtype=np.float32)[self.side], {}

    def step(self, action):
        shown = np.eye(2, dtype=np.float32)[self.side]
        return shown, 3.0 * (action == self.side), True, False, {}

    def get_state(self):
        return self.side

    def set_state(self, state):
        self.side = state


class Swap(gym.ObservationWrapper):
    def observation(self, observation):
        return observation[::-1].copy()


def reader(**more):
    return regret.Agent(torch.nn.Identity(), torch.nn.Identity(), q_values=True, **more)


@pytest.mark.parametrize(("memoryless", "values"), [(True, "exact"), (False, "sampled")])
def test_the_hooks_regret_traits_and_memoryless(memoryless, values):
    shift = type("Declared", (Swap,), {"memoryless": memoryless})
    found = regret.decompose(Coin, test_shift=shift, agent=reader(), optimal=3, **BRIEF).to_dict()
    assert (found["settings"]["values"] == "exact") == (values == "exact")
    assert (found["reference"]["worst"], found["seeds"][0]["GR"]) == (-1, 0.75)


def test_the_hook_seed_run():
    class Paid(gym.RewardWrapper):
        def seed_run(self, seed):
            self.bonus = seed

        def reward(self, reward):
            return reward + self.bonus

    assert list(regret.evaluate(reader(), lambda: Paid(Coin()), episodes=2, seed=7)) == [10, 10]


def test_the_hooks_clean_observation_and_redraw():
    class Blur(gym.ObservationWrapper):
        def observation(self, observation):
            self.clean_observation = observation
            return self.redraw(observation, self.np_random)

        def redraw(self, clean, rng):
            return np.array([clean[0], rng.uniform(-9, 9)], np.float32)

    def factor(entry):
        agent = regret.Agent(lambda seen: seen[:, entry : entry + 1])
        return regret.denoising_factor(agent, Coin, shift=Blur, episodes=200)

    assert (factor(0), factor(1)) == (1, pytest.approx(0, abs=0.1))


def test_the_hook_recognition_wrap():
    env = reader(prefilter=Swap).recognition.wrap(Coin())
    assert env.reset(seed=0)[0].argmax() == 1 - env.unwrapped.side


def test_the_hook_study(tmp_path):
    file = tmp_path / "mine.py"
    file.write_text(
        "import regret\nOTHER = regret.Study('Unknown')\nSTUDY = regret.Study('Chosen')\n"
    )
    assert "Unknown environment 'Chosen'" in command("study", file).stderr
