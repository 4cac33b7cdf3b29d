"""Prints the CPU time of Rejax's PPO in gymnax's CartPole, compiling included."""

import json
import sys
import time

import jax
from gymnax.environments.classic_control import CartPole
from rejax import PPO


class AsRejaxExpects(CartPole):
    """It takes one flag for both ends of an episode."""

    def step(self, *arguments):
        observation, state, reward, terminated, truncated, info = super().step(*arguments)
        return observation, state, reward, terminated | truncated, info


if __name__ == "__main__":
    started = time.process_time()
    learner = PPO.create(
        env=AsRejaxExpects(), skip_initial_evaluation=True, **json.loads(sys.argv[1])
    )
    learner = learner.replace(eval_callback=lambda *_: ())
    jax.block_until_ready(jax.jit(learner.train)(jax.random.PRNGKey(0)))
    print(time.process_time() - started)
