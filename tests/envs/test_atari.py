"""Resets that spare the loading of the ROM, against ALE's own."""

import subprocess
import sys
import zlib

import gymnasium as gym
import numpy as np
import pytest
from ale_py.env import AtariEnv

from regret._environments.source import resolve


def episodes(env, seeds=(0, 1, 2), steps=100):
    seen = []
    for seed in seeds:
        outcome = env.reset(seed=seed)
        for action in np.random.default_rng(seed).integers(env.action_space.n, size=steps):
            seen.append((zlib.crc32(outcome[0]), *outcome[1:]))
            outcome = env.step(action)
        seen.append(env.unwrapped.ale.cloneState(include_rng=True).serialize())
    return seen


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("ALE/Breakout-v5", {}),
        ("ALE/Freeway-v5", {"mode": 3, "difficulty": 1}),
        ("Seaquest-v4", {"obs_type": "ram"}),
    ],
)
def test_episodes_equal_those_after_a_real_load(name, arguments, monkeypatch):
    make = resolve(name).changed(arguments, ()).make
    with make() as env, make() as second, gym.make(name, **arguments) as plain:
        env.reset(seed=9)
        wanted = episodes(plain)
        monkeypatch.delattr(AtariEnv, "load_game")
        assert episodes(env) == episodes(second) == wanted


def test_a_replaced_load_is_called_at_every_seeded_reset(monkeypatch):
    load, calls = AtariEnv.load_game, []
    monkeypatch.setattr(AtariEnv, "load_game", lambda env: calls.append(load(env)))
    with resolve("ALE/Pong-v5").make() as env:
        calls.clear()
        episodes(env, (0, 1), steps=0)
    assert len(calls) == 2


def test_a_setting_that_changes_later_takes_effect():
    with resolve("ALE/Breakout-v5").make() as env, gym.make("ALE/Breakout-v5") as plain:
        for each in (env, plain):
            each.reset(seed=0)
            each.unwrapped.ale.setFloat("repeat_action_probability", 0.9)
        assert episodes(env, (1, 2)) == episodes(plain, (1, 2))


def test_a_setting_that_a_factory_changes_takes_effect_in_every_copy():
    def factory():
        env = gym.make("ALE/Breakout-v5")
        env.unwrapped.ale.setFloat("repeat_action_probability", 0.8)
        return env

    with resolve(factory).make() as env, resolve(factory).make() as second, factory() as plain:
        assert episodes(env, (1,)) == episodes(second, (1,)) == episodes(plain, (1,))


def test_a_closed_games_emulator_plays_the_next_as_a_new_one_would():
    make = resolve("ALE/Breakout-v5").changed({"max_episode_steps": 50}, ()).make
    with make() as used, make() as beside:
        emulator = used.unwrapped.ale
        episodes(used, (7,))
        used.unwrapped._frameskip = 1
        used.close()
        with make() as env, make() as third:
            used.close()
            assert env.unwrapped.ale is emulator
            assert len({id(each.unwrapped.ale) for each in (env, beside, third)}) == 3
            assert env.unwrapped.spec.entry_point is AtariEnv
            assert episodes(env) == episodes(gym.make("ALE/Breakout-v5", max_episode_steps=50))


def test_an_emulator_whose_settings_were_changed_is_not_used_again():
    with (make := resolve("ALE/Breakout-v5").make)() as used:
        (emulator := used.unwrapped.ale).setFloat("repeat_action_probability", 0.9)
    with make() as env:
        assert env.unwrapped.ale is not emulator


def test_idle_emulators_are_freed_before_the_process_ends():
    agent = "regret.Agent(lambda screens: screens[:, 0, 0], torch.nn.Linear(3, 6))"
    played = f"regret.evaluate({agent}, 'Pong-v4', env_arg=dict(max_episode_steps=2), episodes=1)"
    code = f"import gc, regret, torch; {played}; gc.freeze()"
    ended = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True)
    assert b"leaked" not in ended.stderr
