"""What can be known of accelerators without one."""

from types import SimpleNamespace

import pytest
import torch

import regret
from regret._api.run import _for_devices
from regret._base.seeding import global_state, seeded, set_global_state
from regret._method.planning.options import Execution


@pytest.mark.parametrize(
    ("device", "asked", "workers"), [("cpu", None, 64), ("cuda:1", None, 1), ("mps", 3, 3)]
)
def test_one_worker_uses_an_accelerator_unless_more_are_asked(device, asked, workers, monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 64)
    monkeypatch.setattr("regret._api.run.check_device", lambda device: None)
    how = _for_devices(Execution(workers=asked), [SimpleNamespace(device=device)])
    assert how.processes == workers


def test_only_a_scheduler_may_have_a_device_that_this_machine_lacks():
    plans = [SimpleNamespace(device="cuda:99")]
    assert _for_devices(Execution(scheduler="tcp://127.0.0.1:1"), plans).scheduler
    with pytest.raises(regret.InputError, match="--device cuda:99 is not available"):
        _for_devices(Execution(), plans)


def test_the_generator_of_mps_is_seeded_saved_and_put_back(monkeypatch):
    pretend = torch.Generator().manual_seed(7)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch.mps, "manual_seed", pretend.manual_seed)
    monkeypatch.setattr(torch.mps, "get_rng_state", pretend.get_state)
    monkeypatch.setattr(torch.mps, "set_rng_state", pretend.set_state)

    def draw(seed):
        with seeded(seed, "job"):
            saved, first = global_state(), torch.rand(1, generator=pretend).item()
            set_global_state(saved)
            assert torch.rand(1, generator=pretend).item() == first
            return first

    before = pretend.get_state()
    assert draw(0) == draw(0) != draw(1)
    assert torch.equal(pretend.get_state(), before)
