import copy
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from regret._base.errors import InputError
from regret._environments.source import resolve
from regret._environments.traits import step_limit, traits_of
from regret.envs import OnePointPong
from regret.envs._pong_emulator import shared_emulator
from regret.envs._pong_geometry import grey_field

NAMES = ["PongTrain", "PongUnseenStarts", "PongNewDistractions"]
# After 21 null actions, these win the point.
WINNING = [int(action) for action in "44001155001100005544115555111133222211445"]
RALLY = [0] * 21 + [
    int(action) for action in "4422555533334433441144334433110033550033220033444455333355114"
]


def make(name="PongTrain", run_seed=0, **arguments):
    return resolve(name).changed(arguments, None).make(run_seed)


def play(env, actions, seed=0):
    """The observations, and the last step's reward and end flags."""
    observations = [env.reset(seed=seed)[0]]
    for action in actions:
        observation, reward, terminated, truncated, _ = env.step(action)
        observations.append(observation)
        if terminated or truncated:
            break
    return np.stack(observations), (reward, terminated, truncated)


def first_squares(env, seeds):
    """The distinct first panels and first distractions of small games."""
    firsts = [env.reset(seed=seed)[0] for seed in seeds]
    return [{first[square].tobytes() for first in firsts} for square in (0, 1)]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("size", "shape"), [("small", (4, 42, 42)), ("paper", (4, 164, 82))])
def test_it_passes_the_checker(name, size, shape):
    env = make(name, size=size).unwrapped
    check_env(env)
    assert env.observation_space == gym.spaces.Box(0, 255, shape, np.uint8)


def test_standing_still_loses_the_point():
    observations, end = play(make(), [0] * 82)
    assert (len(observations), end) == (50, (-1, True, False))


@pytest.mark.parametrize("nulls", [0, 1, 11, 21])
def test_every_start_can_reach_the_declared_optimum(nulls):
    env = make(null_actions=[nulls, nulls])
    assert play(env, [0] * (21 - nulls) + WINNING)[1] == (traits_of(env).optimal, True, False)


@pytest.mark.parametrize(("size", "pixels"), [("small", 1), ("paper", 2)])
def test_the_counter_grows_every_step_and_cuts_a_rally_off(size, pixels):
    env = make(size=size)
    observations, end = play(env, RALLY)
    bars = observations.reshape(-1, *env.unwrapped.geometry.squares)[:, -1, 0, :2]
    assert list((bars == 255).sum((1, 2))) == [pixels * step for step in range(83)]
    assert end == (0, False, True)
    assert step_limit(env) == 82


def test_frames_run_from_oldest_to_newest():
    observations, _ = play(make(size="paper"), [2] * 6)
    assert all(np.array_equal(frame, observations[0, -1]) for frame in observations[0])
    assert np.array_equal(observations[6], observations[3:, -1])


def test_the_small_field_shows_the_ball_wherever_the_published_one_does():
    def brightest_in_midfield(size):
        env = make(size=size)
        squares = play(env, RALLY)[0].reshape(-1, *env.unwrapped.geometry.squares)
        margin = squares.shape[-1] // 6
        return squares[:, -1, 0, 2:, margin:-margin].max((1, 2))

    background, shown = 78, brightest_in_midfield("paper") > 100
    assert shown.sum() > 50
    assert (brightest_in_midfield("small")[shown] >= background + 9).all()


def test_unseen_starts_move_the_game_but_not_the_counter():
    trained, _ = play(make(), [0] * 21)
    env = make("PongUnseenStarts")
    starts = np.stack([env.reset(seed=seed)[0][2] for seed in range(150)])
    assert not starts[:, :2].any()
    assert {start[2:].tobytes() for start in starts} == {o[2, 2:].tobytes() for o in trained[1:]}


def test_distractions_depend_on_the_environment_and_the_run_but_the_game_does_not():
    panels, distractions = first_squares(make(), range(20))
    assert (len(panels), len(distractions)) == (1, 2)
    assert first_squares(make(), range(20, 40)) == [panels, distractions]
    for other in (make("PongNewDistractions"), make(run_seed=1)):
        other_panels, others = first_squares(other, range(20))
        assert other_panels == panels
        assert len(others - distractions) == 2


def test_a_seed_replays_whatever_the_cache_holds():
    env = make("PongUnseenStarts")
    first, end = play(env, RALLY, seed=5)
    play(env, WINNING, seed=6)
    shared_emulator(40).step.cache_clear()
    for player in (env, copy.deepcopy(env)):
        again, same_end = play(player, RALLY, seed=5)
        assert np.array_equal(first, again)
        assert end == same_end


def test_the_paper_preset_is_the_published_setting():
    paper = traits_of(make()).presets["paper"]
    assert make(**paper.arguments).observation_space.shape == (4, 164, 82)
    network = paper.network
    assert (network.encoder, network.width, network.head) == ("nature", 512, (64, 64))
    assert (paper.learner.schedule, paper.steps, paper.episodes) == ("kl", 3_200_000, 256)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"size": "smal"}, "Did you mean small"),
        ({"null_actions": 3}, "a range like"),
        ({"null_actions": [5, 2]}, "from 5 to 21"),
        ({"distractions": []}, "a list like"),
        ({"distractions": [0.5]}, "whole number"),
    ],
)
def test_a_wrong_argument_gets_a_message(arguments, message):
    with pytest.raises(InputError, match=message):
        OnePointPong(**arguments)


def test_an_action_out_of_range_gets_a_message():
    with pytest.raises(InputError, match="0 to 5"):
        play(make(), [-1])


def test_the_full_game_passes_the_checker():
    check_env(make("PongFull").unwrapped, skip_render_check=True)


def test_the_full_game_is_pong_v5_with_four_emulator_frames_a_step():
    ours, stock = make("PongFull"), gym.make("ALE/Pong-v5")
    ours.reset(seed=3)
    fields = [grey_field(stock.reset(seed=3)[0], 80)] * 4
    for step, action in enumerate(np.random.default_rng(0).integers(6, size=150), 1):
        (frames, *outcome, info), (screen, *expected, _) = ours.step(action), stock.step(action)
        fields.append(grey_field(screen, 80))
        assert np.array_equal(frames, fields[-4:])
        assert (outcome, info["episode_frame_number"]) == (expected, 4 * step)
    assert (traits_of(ours).worst, traits_of(ours).optimal) == (-21, 21)


def test_the_emulator_is_freed_before_the_process_ends():
    code = "import gc, regret.envs; regret.envs.OnePointPong().reset(); gc.freeze()"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).stderr == b""
