"""Train to a budget, keep the best checkpoint by validation episodes, and survive a kill."""

import math
import sys
from collections.abc import Callable
from dataclasses import KW_ONLY, asdict, dataclass, field

import numpy as np
from torch import nn

from regret._agent import Decision
from regret._base.errors import RunError
from regret._base.estimates import standard_error
from regret._base.progress import Progress, StaleCheckpoint
from regret._base.record import Record, weights_of
from regret._base.seeding import global_state, set_global_state
from regret._learning.trainer import Trainer
from regret._values.evaluator import Evaluator

_CHECKS = {"exact": 50, "sampled": 10}


@dataclass
class Curve:
    """The validation value along a training."""

    steps: list[int] = field(default_factory=list)
    values: list[float] = field(default_factory=list)
    errors: list[float] = field(default_factory=list)
    """Standard errors over episodes."""

    def add(self, steps: int, returns: np.ndarray) -> None:
        self.steps.append(steps)
        self.values.append(float(returns.mean()))
        self.errors.append(standard_error(returns))


@dataclass(frozen=True)
class Budget:
    """How long a training may take."""

    steps: int
    _: KW_ONLY
    checks: int | None = None
    """Validations along the way. By default there are more where values are exact."""
    enough: float = math.inf
    """Stop once the validation value reaches this. A sampled one must, on more episodes too."""
    grow: Callable[[Curve], bool] | None = None
    """Asked whenever the steps are spent. If it says so, they are doubled."""
    most: int | None = None
    """The steps never grow past this."""

    def extended(self, steps: int, curve: Curve) -> int:
        """What a budget that stood at `steps`, all of them spent, now stands at."""
        spent, most = curve.steps[-1], self.most or sys.maxsize
        if spent < most and self.grow is not None and self.grow(curve):
            while steps <= spent:  # One rollout may be longer than a small budget.
                steps = min(2 * steps, most)
        return steps


def fit(
    trainer: Trainer,
    learning: nn.Module,
    decision: Decision,
    evaluator: Evaluator,
    budget: Budget,
    progress: Progress,
) -> Curve:
    """Leave `learning`, all the modules that the trainer changes, at their best."""
    curve, best, limit = Curve(), weights_of(learning), budget.steps
    checks = budget.checks or _CHECKS["sampled" if evaluator.seen is None else "exact"]

    def snapshot() -> Record:
        record = trainer.state()
        record.facts |= {"curve": asdict(curve), "limit": limit, "generators": global_state()}
        record.put("weights", learning.state_dict())
        record.put("best", best)
        return record

    if (saved := progress.saved) is not None:
        learning.load_state_dict(saved.group("weights"))
        if not trainer.restore(saved):
            raise StaleCheckpoint
        curve, best, limit = (
            Curve(**saved.facts["curve"]),
            saved.group("best"),
            saved.facts["limit"],
        )
        set_global_state(saved.facts["generators"])
    while True:
        spent, interval = trainer.steps >= limit, limit / checks
        reached = False
        due = not curve.steps or trainer.steps // interval > curve.steps[-1] // interval
        if spent or (due and not (progress.dry_run and evaluator.seen is None)):  # Only timed.
            curve.add(trainer.steps, evaluator.returns(decision, "validate"))
            reached = curve.values[-1] >= budget.enough and evaluator.confirms(
                decision, budget.enough
            )
            if reached or curve.values[-1] == max(curve.values):  # A tie goes to the later.
                best = weights_of(learning)
        if spent and not reached:
            limit = budget.extended(limit, curve)
        if reached or trainer.steps >= limit:
            learning.load_state_dict(best)
            return curve
        progress.report(trainer.steps, snapshot if trainer.steps else None)
        _advance(trainer, limit, evaluator)


def _advance(trainer: Trainer, limit: int, evaluator: Evaluator) -> None:
    try:
        trainer.advance(limit)
    except FloatingPointError as error:
        task = evaluator.evaluation.task
        raise RunError(
            f"{error} in {task.source.label}, with run seed {task.seed}, after "
            f"{trainer.steps:,} steps. Check the size of its rewards and observations, or lower "
            "the learning rate."
        ) from error
