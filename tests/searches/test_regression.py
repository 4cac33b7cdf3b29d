"""The supervised fit, against known answers."""

import pytest
import torch

from regret._searches.inversion import Inversion
from regret._searches.regression import Regression, ridge


def unexplained(model, inputs, targets):
    return float((model(inputs).detach() - targets).square().mean() / targets.var())


@pytest.mark.parametrize("shape", [(1500, 6), (6, 1500)])
def test_ridge_solves_the_normal_equations_with_more_rows_or_more_features(shape):
    torch.manual_seed(0)
    inputs, targets = torch.randn(shape), torch.randn(shape[0], 2)
    (weights,) = ridge(inputs, targets, [0.1])
    gradient = inputs.T @ (inputs @ weights - targets) / len(inputs) + 0.1 * weights
    assert gradient.abs().max() < 1e-5


def test_as_many_features_as_examples_do_not_fit_the_noise():
    torch.manual_seed(0)
    causes = torch.randn(1000, 3)
    features = causes @ torch.randn(3, 500) + 0.3 * torch.randn(1000, 500)
    model = Regression(500, 3)
    model.fit(features[:560], causes[:560] + 0.3 * torch.randn(560, 3), 0)
    assert unexplained(model, features[560:], causes[560:]) < 0.03


def test_a_unit_that_never_fired_does_not_blow_up_a_prediction():
    torch.manual_seed(0)
    features = torch.cat([torch.randn(300, 2), torch.zeros(300, 6)], 1)
    targets, model = features[:, :1].abs(), Regression(8, 1)
    model.fit(features, targets, 100)
    assert unexplained(model, features + 1e-4, targets) < 0.1


def test_imitation_learns_a_choice_that_no_line_separates():
    torch.manual_seed(0)
    inputs, model = torch.randn(400, 2), Regression(2, 2)
    wanted = (inputs.prod(1) > 0).long()
    model.fit(inputs, 20 * torch.eye(2)[wanted], 150, choices=[2])
    assert (model(inputs).argmax(1) == wanted).float().mean() > 0.95


def test_inversion_finds_the_entries_that_barely_move_the_features():
    torch.manual_seed(0)
    encoder = torch.nn.Sequential(torch.nn.Linear(6, 64), torch.nn.ReLU()).requires_grad_(False)
    observations = torch.randn(600, 6) * torch.tensor([10, 10, 1, 1, 0.01, 0.01])
    inversion, features = Inversion(encoder, 64, 6), encoder(observations)
    inversion.guess.fit(features[:500], observations[:500], 0)
    inversion.balance(observations[:500])
    errors = (inversion(features[500:]) - observations[500:]) / observations.std(0)
    assert errors.abs().mean() < 0.01
