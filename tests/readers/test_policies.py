"""However a policy is written, it earns what a plain loop earns, or is refused with the cause."""

import os
from functools import partial

import numpy as np
import pytest
import torch
from gymnasium import spaces
from readers import policies
from readers.helpers import Recorder
from torch import nn

import regret

# A longer search: REGRET_POLICIES=144.
COUNT = int(os.environ.get("REGRET_POLICIES", "24"))


def written(seed):
    """Each body and each head comes up in turn, and the rest is drawn."""
    rng = np.random.default_rng(seed)
    body = policies.BODIES[seed % len(policies.BODIES)]
    head = [*policies.HEADS][(seed + seed // 36) % len(policies.HEADS)]
    acted = spaces.Discrete(policies.WIDTH) if head in policies.CHOICES else spaces.Box(-2, 2, (1,))
    container = rng.choice(["tuple", "tuple", "list", "dict", "namedtuple", "dataclass"])
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        policy = body(rng.choice([*policies.PREPARE]), head, policies.Pack(container, seed), acted)
    return policy, nn.DataParallel(policy) if rng.random() < 0.3 else policy


@pytest.mark.parametrize("seed", range(COUNT))
def test_a_policy_earns_what_a_plain_loop_earns(seed):
    policy, given = written(seed)
    make_env = partial(Recorder, acted=policy.acted)
    evaluate = partial(regret.evaluate, given, make_env, episodes=3, num_envs=2)
    if isinstance(policy, policies.Secretive):
        with pytest.raises(regret.InputError, match="hidden state in hx"):
            evaluate()
        return
    expected = [policies.plain_return(policy, make_env(), episode) for episode in range(3)]
    try:
        returns = evaluate()
    except regret.InputError as refusal:
        keyed = policy.pack.container not in ("tuple", "list")
        if "--outputs" not in str(refusal) or (keyed and policy.kind != "parameters"):
            raise
        returns = evaluate(outputs=policy.pack.names)
    np.testing.assert_allclose(returns, expected, atol=2e-3)
