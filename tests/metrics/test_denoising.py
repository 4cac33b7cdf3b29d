import math
from functools import partial

import gymnasium as gym
import pytest
import torch
from metrics.toys import RED, Targets, stacked_dots, task_of
from scipy import stats
from torch import nn

from regret._agent import Agent
from regret._base.errors import InputError, RunError
from regret._base.seeding import global_state
from regret._values.denoising import can_redraw, denoising_factor
from regret.envs import _SHIFTS

NOISE = partial(_SHIFTS["gaussian-dimensions"], dimensions=2)
TASK = task_of(Targets, NOISE, length=100)


def state_only(observations):
    return observations[:, :2]


def test_an_oracle_scores_one_and_a_noise_only_encoder_about_zero():
    assert denoising_factor(Agent(state_only), TASK, episodes=1) == 1
    assert denoising_factor(Agent(lambda x: x[:, 2:]), TASK) == pytest.approx(0, abs=0.015)
    assert denoising_factor(Agent(torch.zeros_like), TASK, episodes=1) == 0


@pytest.mark.parametrize("other_std", [None, 3.0])
def test_the_identity_matches_the_chi_distribution(other_std):
    # A positive differs by N(0, 1 + std²) in 2 coordinates, and a negative by N(0, 2) in all 4.
    near = math.hypot(1, other_std or 1) * stats.chi(2).mean()
    far = math.sqrt(2) * stats.chi(4).mean()
    other = other_std and task_of(Targets, NOISE, partial(NOISE, std=other_std))
    found = denoising_factor(Agent(nn.Identity()), TASK, other)
    assert found == pytest.approx((far - near) / (far + near), abs=0.015)


def test_an_oracle_undoes_the_run_s_own_projection():
    task = task_of(Targets, _SHIFTS["random-projection"], seed=3)
    inverse = torch.from_numpy(task.source.make(3).matrix).double().inverse()[:2]
    found = denoising_factor(Agent(lambda x: x.double() @ inverse.T), task)
    assert found == pytest.approx(1, abs=1e-3)


def test_a_fixed_image_is_noise_only_out_of_distribution(clips):
    image = partial(_SHIFTS["image-background"], folder=clips)
    task, other = task_of(stacked_dots, image), task_of(stacked_dots, partial(image, ood=True))
    dot_only = Agent(lambda x: (x == torch.tensor(RED)).all(-1))
    assert denoising_factor(Agent(nn.Flatten()), task, episodes=2) == 1
    assert denoising_factor(Agent(nn.Flatten()), task, other, episodes=2) < 0
    assert denoising_factor(dot_only, task, other, episodes=2) == 1


def test_the_agent_s_own_actions_make_the_anchors_and_nothing_is_changed():
    taken = []

    def log(env):
        return gym.wrappers.TransformAction(env, lambda a: taken.append(a[0]) or a, None)

    agent = Agent(nn.BatchNorm1d(4), lambda z: torch.full((len(z), 1), 2.5))
    before, generators = agent.recognition.digests(), global_state()
    first = denoising_factor(agent, task_of(Targets, NOISE, log), episodes=2)
    assert taken == [2.5] * 14
    assert first == denoising_factor(agent, task_of(Targets, NOISE), episodes=2)
    assert (agent.recognition.digests(), global_state()) == (before, generators)
    assert agent.training


def test_a_recurrent_encoder_has_its_history_redrawn():
    class LastNoise(nn.Module):
        def initial_state(self, size):
            return torch.zeros(size, 2)

        def forward(self, observations, state):
            return state, observations[:, 2:]

    assert denoising_factor(Agent(LastNoise()), TASK, episodes=5) == pytest.approx(0, abs=0.03)


def test_a_user_s_wrapper_inside_a_stateless_one():
    class Flicker(gym.ObservationWrapper):
        def observation(self, observation):
            self.clean_observation = observation
            return self.redraw(observation, self.np_random)

        def redraw(self, clean, rng):
            return clean * rng.choice([-1, 1])

    task = task_of(Targets, Flicker, partial(gym.wrappers.ReshapeObservation, shape=(2, 1)))
    assert denoising_factor(Agent(torch.abs), task) == 1
    assert denoising_factor(Agent(nn.Identity()), task) < 0.5


def test_where_noise_can_be_redrawn():
    assert can_redraw(gym.wrappers.TimeLimit(NOISE(Targets()), 5))
    assert not can_redraw(gym.wrappers.FlattenObservation(Targets()))
    assert not can_redraw(gym.wrappers.FrameStackObservation(NOISE(Targets()), 2))
    assert not can_redraw(gym.wrappers.NormalizeObservation(NOISE(Targets())))


def test_mistakes():
    with pytest.raises(InputError, match="no noise that can be redrawn"):
        denoising_factor(Agent(state_only), task_of(Targets))
    with pytest.raises(InputError, match=r"\(2,\) into \(4,\).*\(2,\) into \(5,\)"):
        denoising_factor(Agent(state_only), TASK, task_of(Targets, partial(NOISE, dimensions=3)))
    with pytest.raises(RunError, match="NaN"):
        denoising_factor(Agent(torch.log), TASK, episodes=1)
