import pytest
import torch

import regret
from regret._base.estimates import standard_error
from regret.studies import _drop_problems
from regret.studies._drop_problems import STEPS, best_accuracy, problems

KNOWN = problems()


def test_a_third_is_set_aside_with_both_its_vectors_and_its_pictures():
    aside = [(each.encoder, each.shift) for each in KNOWN.values() if each.set_aside]
    assert (len(KNOWN), len(aside), len(set(aside))) == (36, 12, 6)


@pytest.mark.parametrize(
    ("name", "with_encoder", "with_any"),
    [
        ("pictures, narrow: mirror", 1, 1),
        ("vectors, narrow: recolour", 1 / 3, 1),
        ("pictures, wide: recolour", 1, 1),
        ("vectors, narrow: flicker", 2 / 3, 2 / 3),
        ("vectors, narrow: blink + recolour top + mirror", 2 / 3, 5 / 6),
        ("pictures, narrow: blackout", 1 / 3, 1 / 3),
    ],
)
def test_counting_agrees_with_reasoning(name, with_encoder, with_any):
    truth = KNOWN[name].truth
    assert (truth.retrained, truth.repaired) == pytest.approx(
        (STEPS * with_encoder, STEPS * with_any)
    )


def test_the_features_tell_apart_what_the_first_layer_does():
    for problem in KNOWN.values():
        encoder, _ = _drop_problems._networks(problem.encoder, problem.pictures)
        shown = _drop_problems._observations(problem.shift, problem.pictures)
        features = encoder(torch.tensor(shown).float()).detach().numpy().round(2)
        found = best_accuracy(features, _drop_problems._right_actions(problem.shift))
        assert problem._value(found) == pytest.approx(problem.truth.retrained)


@pytest.mark.parametrize(
    "name",
    ["vectors, narrow: rewire", "pictures, narrow: flicker", "pictures, wide: blink + mirror"],
)
def test_the_true_values_are_what_episodes_give(name):
    options, truth = KNOWN[name].options(), KNOWN[name].truth
    for env, value in (("train", truth.train), ("test", truth.test)):
        returns = regret.evaluate(options["agent"], options[env], episodes=256, num_envs=64)
        assert abs(returns.mean() - value) < 4 * standard_error(returns)
