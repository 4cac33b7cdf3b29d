"""Gradients that are written out, against autograd's."""

import torch


def assert_like_autograd(chain, given, module, inputs, tolerance=1e-5):
    """`chain` on the array `given` stands for `module` on the tensor `inputs`."""
    weights = [weight for weight in module.parameters() if weight.requires_grad]
    wanted = [*weights, inputs.requires_grad_()] if chain.input_gradient else weights
    outputs = module(inputs.clone())
    direction = torch.randn(outputs.shape, generator=torch.Generator().manual_seed(0))
    expected = outputs.detach(), *torch.autograd.grad(outputs, wanted, direction)

    for weight in weights:
        weight.grad = torch.zeros_like(weight)
    before = given.copy()
    found = [torch.tensor(chain.forward(given)), *(weight.grad for weight in weights)]
    gradient = chain.propagate(direction.numpy().copy())
    found += [torch.tensor(gradient)] * chain.input_gradient
    torch.testing.assert_close(found, expected, atol=tolerance, rtol=tolerance)
    assert (given == before).all()
