from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pytest

from regret.envs._pong_emulator import EMPTY_STEPS, Emulator

GAMES = np.random.default_rng(0).integers(6, size=(4, 70)).tolist()


def halved(screen, side):
    block = 160 // side
    return np.floor(screen[34:194].reshape(side, block, side, -1).mean((1, 3)) + 0.5)


@pytest.fixture(scope="module")
def plain_games():
    """(screen, reward, coordinates) at each step, from an emulator that never restores a state."""
    env, games = gym.make("ALE/Pong-v5", repeat_action_probability=0.0), []
    for actions in GAMES:
        env.reset(seed=len(games))
        steps = []
        for action in [0] * EMPTY_STEPS + actions:
            screen, reward, *_ = env.step(action)
            steps.append((screen, reward, env.unwrapped.ale.getRAM()[[49, 54, 51, 50]]))
        games.append(steps[EMPTY_STEPS:])
    return games


@pytest.mark.parametrize(("side", "capacity", "emulated"), [(40, 1000, 1), (80, 7, 2)])
def test_interleaved_games_match_the_plain_emulator(plain_games, side, capacity, emulated):
    emulator = Emulator(side, capacity)
    for _ in range(2):
        moments = [emulator.start] * len(GAMES)
        for step, game in np.ndindex(len(GAMES[0]), len(GAMES)):
            moment = moments[game] = emulator.step(moments[game].state, GAMES[game][step])
            screen, reward, coordinates = plain_games[game][step]
            assert np.array_equal(emulator.field(moment), halved(screen, side))
            assert (moment.reward, list(moment.coordinates)) == (reward, list(coordinates))
    assert any(reward for game in plain_games for _, reward, _ in game)
    usage = emulator.step.cache_info()
    assert usage.currsize <= capacity
    assert round(usage.misses / np.size(GAMES)) == emulated


def test_a_saved_moment_keeps_its_own_screen():
    emulator = Emulator(40, capacity=1)
    moment = saved = emulator.step(emulator.start.state, 2)
    picture = emulator.field(saved)
    for _ in range(20):
        moment = emulator.step(moment.state, 3)
    assert not np.array_equal(emulator.field(moment), picture)
    assert np.array_equal(emulator.field(saved), picture)
    assert np.array_equal(emulator.field(emulator.step(emulator.start.state, 2)), picture)


def test_threads_can_share_an_emulator(plain_games):
    emulator = Emulator(40)

    def last_field(actions):
        moment = emulator.start
        for action in actions:
            moment = emulator.step(moment.state, action)
        return emulator.field(moment)

    with ThreadPoolExecutor(len(GAMES)) as pool:
        for field, game in zip(pool.map(last_field, GAMES), plain_games, strict=True):
            assert np.array_equal(field, halved(game[-1][0], 40))
