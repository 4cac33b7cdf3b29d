"""What the jobs of one seed share, and how they bring its networks back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from regret._agent import Agent, Decision, Recognition
from regret._agent.untrained import untrained_copy
from regret._base.errors import RunError, describe
from regret._base.progress import StaleCheckpoint
from regret._base.seeding import seeded
from regret._environments.task import Task
from regret._learning.blueprint import Subject
from regret._learning.heads import HeadPlan
from regret._method.work.evaluating import frozen
from regret._method.work.outcomes import Retrained, Trained
from regret._repairs import REPAIRS, Repaired
from regret._searches import rebuilt
from regret._values.evaluator import Evaluation, Evaluator

Found = TypeVar("Found")


@dataclass(frozen=True, kw_only=True)
class Setting:
    subject: Subject
    trained: Trained | None = None
    test: Evaluation
    train: Evaluation | None = None
    """The training environment, where that is another one; or else the teacher's."""
    teacher: Subject | None = None
    """For an encoder with no head."""
    heads: HeadPlan
    untrained: bool = False
    """Search on an untrained encoder of the same shape. The agent remains the teacher."""

    @property
    def training_task(self) -> Task | None:
        return self.train.task if self.train else None

    def agent(self) -> Agent:
        """The one that knows what to do: the teacher, or else the agent under study."""
        return frozen(self.teacher or self.subject, self.trained, self.test.task.device)

    def recognition(self, agent: Agent) -> Recognition:
        """The encoder under study."""
        own = frozen(self.subject, None, self.test.task.device) if self.teacher else agent
        return own.recognition

    def evaluator(self, agent: Agent) -> Evaluator:
        """For heads on the encoder that is searched."""
        if not self.untrained:
            return Evaluator(self.test, self.recognition(agent))
        with seeded(self.test.task.seed, "untrained"):
            return Evaluator(self.test, untrained_copy(self.recognition(agent)))

    def head(self, agent: Agent, found: Retrained) -> Decision:
        head = rebuilt(agent, self.heads, found.lineage, found.weights.tensors)
        return head.to(self.test.task.device)

    def policy(self, found: Retrained) -> Agent:
        """The agent with this head, or with this repair."""
        agent = self.agent()
        if found.name not in REPAIRS:
            return Agent(self.recognition(agent), self.head(agent, found))
        repaired = Repaired.from_record(found.weights, agent.recognition)
        return Agent(repaired.recognition.to(self.test.task.device), agent.decision)


class Unfrozen(RunError):
    """The encoder changed while its head was trained."""


def excused(attempt: Callable[[], Found]) -> Found | str:
    """Or else why it gave up. Some searches give a user's network inputs that it was not meant for.

    That must not cost what other searches found.
    """
    try:
        return attempt()
    except (StaleCheckpoint, MemoryError, OSError, Unfrozen):
        raise
    except Exception as error:
        return describe(error)
