"""Distances, losses and gradients against the outputs of the study's own code."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from torch.nn import functional as F

from regret import objectives as o
from regret._values.denoising import contrast
from regret.objectives._latent_loss import Latents, metric_loss
from regret.objectives._models import MaxNorm
from regret.objectives._normalisation import normalisation

FILE = Path(__file__).parents[3] / "shared" / "spec" / "metric-vectors.json"
VECTORS = json.loads(FILE.read_text())["vectors"] if FILE.exists() else []


def rap(r1, r2, var1, var2):
    return o.rap_reward_distance(*(part[:, None] for part in (r1, var1.sqrt(), r2, var2.sqrt())))


def gaussians(distance):
    return lambda mu1, sigma1, mu2, sigma2, cap: distance(mu1, sigma1, mu2, sigma2).clamp(max=cap)


def hypotenuse(distance):
    return gaussians(lambda m1, s1, m2, s2: distance(m1, m2).hypot(distance(s1, s2)))


def normalised(kind):
    return lambda x: normalisation(o.Objective(normalisation=kind), 3).double()(x)


def denoising(anchor, positives, negatives):
    near, far = (o.euclidean_distance(anchor[:, None], each) for each in (positives, negatives))
    return {"pos": near.mean(), "neg": far.mean(), "df": contrast(near, far)}


def method(name, **changes):
    """Runs the objective as training does, with the networks' outputs given."""

    def run(z, reward, partner, c_R, c_T, cap=None, beta=None, **given):
        objective, seen = replace(o.OBJECTIVES[name], **changes), {}
        assert (objective.reward_weight, objective.transition_weight) == (c_R, c_T)
        assert cap is None or objective.cap(2) == pytest.approx(cap)

        def spy(distance, reward_term, transition_term):
            seen["representation_distance"] = distance
            seen["reward_distance"] = reward_term / c_R
            seen["transition_distance"] = transition_term / c_T
            seen["target"] = reward_term + transition_term
            return objective.loss(distance, reward_term, transition_term)

        rewards = (reward[:, None],)
        if objective.reward_spread:
            rewards += (given["reward_sigma"][:, None],)
            spread = o.gaussian_loss(given["reward_mu"], given["reward_sigma"], reward)
            seen["reward_model_loss"] = spread / 2
        if objective.successor == "observed":
            successor = (given["z_next_target"],)
        elif objective.successor == "sample":
            successor = (given["mu"] + given["sigma"] * given["noise"],)
        else:
            successor = (given["mu"], given["sigma"])
        latents = Latents(z.requires_grad_(), target=given.get("z_target"))
        spied = replace(objective, loss=spy)
        loss = metric_loss(spied, latents, rewards, successor, partner.long(), objective.cap(2))
        return {**seen, "loss": loss, "grad_z": torch.autograd.grad(loss, z)[0]}

    return run


# The variants that no method uses are simple functions of those that are shipped.
OURS = {
    "dist/l1": o.l1_distance,
    "dist/l1_mean": lambda x, y: o.l1_distance(x, y) / 3,
    "dist/l2": o.euclidean_distance,
    "dist/l2_over_dim": lambda x, y: o.euclidean_distance(x, y) / 3,
    "dist/huber_sum": lambda x, y: 3 * o.huber_distance(x, y),
    "dist/huber_mean": o.huber_distance,
    "dist/mico": o.mico_distance,
    "dist/mico_rap_beta": o.mico_distance,
    "dist/mico_edge": o.mico_distance,
    "dist/cosine": o.cosine_distance,
    "dist/cosine_edge": o.cosine_distance,
    "gauss/coordinate_mean": gaussians(o.gaussian_distance),
    "gauss/coordinate_mean_capped": gaussians(o.gaussian_distance),
    "gauss/huber_mean": gaussians(o.gaussian_huber_distance),
    "gauss/huber_sum": gaussians(lambda *parts: 3 * o.gaussian_huber_distance(*parts)),
    "gauss/w2": hypotenuse(o.euclidean_distance),
    "gauss/l1": hypotenuse(o.l1_distance),
    "reward/abs": lambda r1, r2: o.l1_distance(r1[:, None], r2[:, None]),
    "reward/square": lambda r1, r2: rap(r1, r2, 0 * r1, 0 * r2),
    "reward/huber": lambda r1, r2: o.huber_distance(r1[:, None], r2[:, None]),
    "reward/rap": rap,
    "reward/rap_root": lambda **inputs: rap(**inputs).clamp(min=0).sqrt(),
    "norm/max_norm_l1": lambda x, radius: MaxNorm(radius)(x),
    "norm/l2": normalised("l2"),
    "norm/layer_norm": normalised("layernorm"),
    "loss/dbc": method("dbc"),
    "loss/dbc_normed": method("dbc-normed"),
    "loss/mico": method("mico"),
    "loss/simsr": method("simsr"),
    "loss/simsr_basic": method("simsr", successor="observed"),
    "loss/rap": method("rap"),
    "aux/zp_gaussian": lambda mu, sigma, z_next: o.gaussian_loss(mu, sigma, z_next),
    "aux/zp_deterministic": lambda mu, z_next: o.gaussian_loss(mu, torch.ones_like(mu), z_next),
    "aux/rp": lambda predicted, reward: F.mse_loss(predicted, reward),
    "df/l2": denoising,
}


def double(values):
    return torch.as_tensor(values, dtype=torch.float64)


@pytest.mark.skipif(not VECTORS, reason="the study's test vectors are not beside the checkout")
@pytest.mark.parametrize("name", OURS)
def test_matches_the_study(name):
    assert {vector["id"] for vector in VECTORS} == OURS.keys()
    (vector,) = (vector for vector in VECTORS if vector["id"] == name)
    inputs = {k: double(v) if isinstance(v, list) else v for k, v in vector["inputs"].items()}
    found = OURS[name](**inputs)
    for key, expected in vector["expected"].items():
        value = found[key] if isinstance(found, dict) else found
        torch.testing.assert_close(double(value), double(expected), rtol=0, atol=1e-9)
