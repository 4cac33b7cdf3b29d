"""An option takes effect, and what a preset chooses for a trained agent is said."""

import gymnasium as gym
import pytest
from runs.helpers import decompose
from runs.toys import Signs

import regret
from regret._environments.traits import traits_of

BRIEF = {"test": None, "seeds": 1, "protocol": "paper", "steps": 64, "head_steps": 64}


class Declared(Signs):
    regret_traits = regret.Traits(
        optimal=5,
        max_steps=5,
        presets={
            "standard": regret.Preset(
                network=regret.Network(),
                learner=regret.PPO(),
                steps=1,
                head_steps=1,
                episodes=2,
                arguments={"flip": -1},
            )
        },
    )


def test_with_no_test_environment_the_training_optimum_is_the_reference():
    reference = decompose(optimal=None, train_optimal=7, **BRIEF).to_dict()["reference"]
    assert (reference["value"], reference["source"]) == (7, "given")


@pytest.mark.parametrize(("limit", "optimal"), [(4, None), (5, 5)])
def test_a_shorter_step_limit_voids_a_declared_optimum(limit, optimal):
    assert traits_of(gym.wrappers.TimeLimit(Declared(), limit)).optimal == optimal
