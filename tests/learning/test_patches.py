"""A rollout's pictures on their distinct patches, against the plain way."""

import numpy as np
import pytest
import torch
from gradients import assert_like_autograd
from torch import nn

from regret._agent import as_batch
from regret._agent.layers import Standardize
from regret._agent.networks import build_encoder
from regret._base.settings import Network
from regret._learning.by_hand.patches import on_rollout
from regret.envs import OnePointPong
from regret.prefilters import JustGameField


def body_for(inputs, encoder):
    torch.manual_seed(0)
    scaler = Standardize(*inputs.shape[1:])
    scaler.update(inputs.float())
    return nn.Sequential(scaler, build_encoder(Network(encoder=encoder), inputs.shape[1:], None))


def rally():
    env, actions = OnePointPong(), np.random.default_rng(0).integers(6, size=40)
    env.reset(seed=0)
    return as_batch([env.step(action)[0] for action in actions])


@pytest.mark.parametrize("encoder", ["small-cnn", "nature", "grid"])
@pytest.mark.parametrize("channels_last", [False, True])
def test_sparse_pictures_give_the_encoders_features_and_gradients(encoder, channels_last):
    inputs = JustGameField()(rally()).to(torch.uint8)
    inputs = inputs.movedim(1, -1) if channels_last else inputs
    body, rows = body_for(inputs, encoder), np.array([0, 3, 4, 21, 39])
    encoding = on_rollout(body, inputs)(rows)
    assert encoding.chain.by_hand
    assert_like_autograd(encoding.chain, encoding.inputs, body, inputs[rows].float(), 1e-3)


def test_pictures_that_change_everywhere_go_the_plain_way():
    inputs = rally()
    assert on_rollout(body_for(inputs, "small-cnn"), inputs) is None


def test_a_hook_on_a_convolution_switches_the_patches_off():
    inputs = JustGameField()(rally())
    body = body_for(inputs, "small-cnn")
    assert on_rollout(body, inputs) is not None
    body[1][1].register_forward_hook(lambda module, inputs, output: 2 * output)
    assert on_rollout(body, inputs) is None
