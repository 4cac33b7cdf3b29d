"""The learners that --learner names."""

from regret._base.settings import PPO, SAC
from regret._learning.learner import Learner
from regret._learning.ppo.learner import FastPPO, StockPPO
from regret._learning.sac.learner import SoftActorCritic

LEARNERS: dict[str, type[Learner]] = {
    kind.name: kind for kind in (FastPPO, StockPPO, SoftActorCritic)
}


def learner_of(settings: PPO | SAC) -> Learner:
    """The one that these are the settings of."""
    kinds: dict[type, type[Learner]] = {kind.settings_type: kind for kind in LEARNERS.values()}
    return next(kinds[each] for each in type(settings).__mro__ if each in kinds)(settings)
