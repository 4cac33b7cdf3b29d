"""Prints the CPU time of Rejax's PPO in gymnax's CartPole, compiling included. Takes its settings."""

import json
import sys
import time

import jax
from rejax import PPO

if __name__ == "__main__":
    started = time.process_time()
    learner = PPO.create(env="CartPole-v1", skip_initial_evaluation=True, **json.loads(sys.argv[1]))
    learner = learner.replace(eval_callback=lambda *_: ())
    jax.block_until_ready(jax.jit(learner.train)(jax.random.PRNGKey(0)))
    print(time.process_time() - started)
