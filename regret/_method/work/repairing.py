"""The jobs that look before the cut: repairs of the encoder, and probes of its layers."""

from dataclasses import replace
from functools import partial

from regret._base.estimates import Returns, standard_error
from regret._base.findings import Repair as Tried
from regret._base.progress import Progress
from regret._base.record import Record
from regret._method.work.outcomes import Repairs, Retrained, StoredPairs
from regret._method.work.setting import Setting, excused
from regret._repairs import REPAIRS, Repair, Repaired, RepairProblem
from regret._runs.job import JobKind
from regret._spaces.layout import Layout
from regret._values.evaluator import Evaluator, Scores

_CONVINCING = 0.8  # The agreement with the teacher at which a repair is played at once.
_BETTER = 0.01  # In agreement. A larger repair that gains less is not played.
_LAST_TRIES = 2
_FULL_EFFORT, _LEAST_EFFORT = 40_000, 0.2


def repair(
    progress: Progress,
    setting: Setting,
    pairs: StoredPairs,
    goal: float,
    unrepaired: float,
    layout: Layout | None,
    steps: int,
) -> Repairs:
    """Fit repairs from the smallest on, until one wins the old return back.

    Playing costs more than fitting, so held-out agreement with the teacher says which to play.
    """
    agent, task = setting.agent(), setting.test.task
    problem = RepairProblem(
        agent=agent,
        pairs=pairs.unpacked(),
        actions=setting.heads.actions,
        layout=layout,
        device=task.device,
        seed=task.seed,
        effort=min(max(steps / _FULL_EFFORT, _LEAST_EFFORT), 1.0),
    )
    fitted, played, errors = dict[str, Repaired](), dict[str, Returns](), dict[str, str]()

    def returns(name: str, purpose: str) -> Returns:
        assert agent.decision is not None
        with Evaluator(setting.test, fitted[name].recognition) as evaluator:
            return evaluator.returns(agent.decision, purpose)

    def reaches(name: str, value: float) -> bool:
        return bool(played[name].mean() + standard_error(played[name]) >= value)

    def is_promising(name: str) -> bool:
        so_far = max(problem.unrepaired, *(fitted[each].agreement for each in played), 0)
        return fitted[name].agreement > so_far + _BETTER * (1 - so_far)

    for place, (name, each) in enumerate(REPAIRS.items()):
        progress.report(steps * place // 8 // len(REPAIRS))
        if isinstance(found := excused(partial(_fitted, each, problem)), str):
            errors[name] = found
        elif found is not None:
            fitted[name] = found
            if found.agreement >= _CONVINCING and is_promising(name):
                played[name] = returns(name, "select")
                if reaches(name, goal):
                    break
    else:
        closest = sorted(filter(is_promising, fitted), key=lambda name: -fitted[name].agreement)
        for name in closest[:_LAST_TRIES]:
            played[name] = returns(name, "select")
            if reaches(name, goal):
                break

    tried = {name: _tried(each, task.seed, played.get(name)) for name, each in fitted.items()}
    played = {
        n: each for n, each in played.items() if each.mean() - standard_error(each) > unrepaired
    }
    if not played:
        return Repairs(Retrained(name="", seed=task.seed), list(tried.values()), errors)
    goal = min(max(each.mean() for each in played.values()), goal)
    name = next(name for name in fitted if name in played and reaches(name, goal))
    scores, best = Scores(played[name], returns(name, "score")), fitted[name]
    tried[name] = replace(tried[name], value=float(scores.score.mean()), chosen=True)
    chosen = Retrained(
        name=name, seed=task.seed, scores=scores, weights=best.to_record(), size=best.weights
    )
    return Repairs(chosen, list(tried.values()), errors)


def explain(progress: Progress, setting: Setting, pairs: StoredPairs) -> Record:
    from regret import _explain  # scikit-learn takes a second to import.

    assert setting.train is not None
    tasks, both = (setting.train.task, setting.test.task), pairs.unpacked()
    if setting.teacher:
        found = excused(partial(_explain.explain_features, both, setting.test.task.seed))
    else:
        found = excused(partial(_explain.explain_pairs, setting.agent(), both, *tasks))
    if isinstance(found, str):
        return Record({"error": found})
    stored = {} if setting.teacher else {"pairs": pairs.regret_key()}  # A teacher's lack pictures.
    return Record({"explained": found and found | stored})


REPAIR = JobKind("repair", repair, Repairs, plays=2)
EXPLAIN = JobKind("explain", explain, Record)


def _fitted(repair: Repair, problem: RepairProblem) -> Repaired | None:
    return repair.fit(problem) if repair.applies(problem) else None


def _tried(repair: Repaired, seed: int, selection: Returns | None) -> Tried:
    validation = None if selection is None else float(selection.mean())
    title, layers = REPAIRS[repair.name].title, list(repair.layers)
    return Tried(repair.name, seed, title, layers, repair.weights, validation)
