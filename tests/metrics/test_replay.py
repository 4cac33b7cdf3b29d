import numpy as np
import pytest
import torch

from regret._learning.sac.replay import Replay


def fill(replay, steps, stack, length=5):
    """Two environments whose frames count up, from 0 and from 100, skipping one at each reset."""

    def shown(newest):
        frames = np.maximum(
            np.arange(newest - max(stack, 1), newest) + 1, newest - newest % (length + 1)
        )
        return frames.astype(np.uint8).repeat(4).reshape(-1, 2, 2)[slice(None) if stack else 0]

    for time in range(steps):
        for env, first in enumerate((0, 120)):
            if time % (length + 1) == 0:
                replay.begin(env, shown(first + time))
            else:
                ended = time % (length + 1) == length
                replay.add(env, np.array([env]), first + time, shown(first + time), ended)
    return shown


@pytest.mark.parametrize("capacity", [8, 30, 1000])
@pytest.mark.parametrize("stack", [0, 3])
def test_samples_are_the_recent_transitions_as_they_happened(capacity, stack):
    replay = Replay(capacity, 2, stack)
    shown = fill(replay, 60, stack)
    batch = replay.sample(500)
    for before, action, reward, after, ended in zip(*batch, strict=True):
        assert np.array_equal(before, shown(int(reward) - 1))
        assert np.array_equal(after, shown(int(reward)))
        assert (action.item(), ended.item()) == (reward >= 120, reward % 6 == 5)
    assert min(capacity, 100) / 2 <= len(batch.rewards.unique()) <= capacity
    assert batch.rewards.max() == 179


def test_each_frame_of_a_stack_is_stored_once_as_uint8():
    replay = Replay(1000, 2, 3)
    fill(replay, 60, 3)
    frames = replay.state()["frames"]["frame"]
    transitions, episodes = 100, 20
    assert (frames.dtype, frames.shape) == (torch.uint8, (transitions + 3 * episodes, 2, 2))


def test_a_stack_that_does_not_slide_is_kept_whole():
    replay, (before, after) = Replay(8, 1, 3), np.arange(6.0).reshape(2, 3, 1)
    replay.begin(0, before)
    replay.add(0, np.zeros(1), 0.0, after, False)
    batch = replay.sample(1)
    assert np.array_equal(batch.observations[0], before)
    assert np.array_equal(batch.next_observations[0], after)
