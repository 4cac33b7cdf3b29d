"""Train to a budget, keep the best checkpoint by validation episodes, and survive a kill."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, field

import numpy as np
from torch import nn

from regret._agent import Decision
from regret._base.errors import RunError
from regret._base.estimates import standard_error
from regret._base.progress import Progress, StaleCheckpoint
from regret._base.record import Record, weights_of
from regret._base.seeding import global_state, set_global_state
from regret._learning.trainer import Trainer
from regret._values.judge import Judge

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


def fit(
    trainer: Trainer,
    learning: nn.Module,
    decision: Decision,
    judge: Judge,
    budget: int,
    progress: Progress,
    enough: float = math.inf,
) -> Curve:
    """Leave `learning`, all the modules that the trainer changes, at their best.

    Training stops early only if an exact value reaches `enough`.
    """
    curve, best = Curve(), weights_of(learning)
    interval = budget / _CHECKS["sampled" if judge.seen is None else "exact"]

    def snapshot() -> Record:
        record = trainer.state()
        record.facts |= {"curve": asdict(curve), "generators": global_state()}
        record.put("weights", learning.state_dict())
        record.put("best", best)
        return record

    if (saved := progress.saved) is not None:
        learning.load_state_dict(saved.group("weights"))
        if not trainer.restore(saved):
            raise StaleCheckpoint
        curve, best = Curve(**saved.facts["curve"]), saved.group("best")
        set_global_state(saved.facts["generators"])
    while True:
        finished = trainer.steps >= budget
        if finished or not curve.steps or trainer.steps // interval > curve.steps[-1] // interval:
            curve.add(trainer.steps, judge.returns(decision, "validate"))
            if curve.values[-1] == max(curve.values):  # A tie goes to the longer training.
                best = weights_of(learning)
        if finished or (judge.seen is not None and curve.values[-1] >= enough):
            learning.load_state_dict(best)
            return curve
        progress.report(trainer.steps, snapshot if trainer.steps else None)
        _advance(trainer.advance, judge, trainer.steps)


def _advance(advance: Callable[[], None], judge: Judge, steps: int) -> None:
    try:
        advance()
    except FloatingPointError as error:
        task = judge.arena.task
        raise RunError(
            f"{error} in {task.source.label}, with run seed {task.seed}, after {steps:,} steps. "
            "Check the size of its rewards and observations, or lower the learning rate."
        ) from error
