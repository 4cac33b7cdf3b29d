"""Warnings, for what is uncertain about a result, and notes, for what a reader should know."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean

import numpy as np

from regret._base.estimates import Returns, standard_error
from regret._method.analysis.diagnosis import SMALL, Diagnosis
from regret._method.analysis.references import Reference
from regret._method.analysis.split import Split
from regret._method.results import SeedResults
from regret._method.work.outcomes import TEACHER
from regret._readers.mismatches import shortfall

_DISAGREEMENT = 0.05


def warnings(found: Diagnosis) -> Iterator[str]:
    split, name = found.split, found.name
    yield from _about_what_ran(split)
    if not found.follows_drop or found.rec is not None:
        yield from _about_reference(split.reference, "")
    if name == "GR" and not split.plan.headless:
        yield from _about_reference(split.train_reference, " in training")
    if found.untrained:
        yield (
            "The agent never learned: in its training environment it is near a random policy, "
            "so it is untrained, not overfitted."
        )
    elif found.never_learned:
        yield (
            f"The agent of {_named(split, found.never_learned)} never learned: in its training "
            "environment it is near a random policy. The means include it."
        )
    if found.unsettled:
        yield (
            f"A head was still improving when its training ended ({_named(split, found.unsettled)}"
            f"), so {name}_rec may be too high. Raise --head-steps, or try a larger head."
        )
    elif found.at_most:
        yield (
            f"{name}_rec is only an upper bound: no better head was found, but no floor or "
            "control shows that none exists."
        )
    yield from _about_selection(found)
    stuck = [seed for seed, returns in _with_returns(split) if _is_random(split, returns)]
    if stuck and not (found.evidence and found.follows_drop):
        yield (
            f"No retrained head beat a random policy ({_named(split, stuck)}). Either the features "
            "say nothing about the task, or the head needs more --head-steps to find reward."
        )


def notes(found: Diagnosis) -> Iterator[str]:
    split, plan, rec = found.split, found.plan, found.rec
    paper = split.estimate(f"{found.name}_rec_paper")
    if rec and paper and paper.mean - rec.mean > _DISAGREEMENT:
        yield (
            f"The paper's protocol puts {found.name}_rec at {paper.mean:.2f}, but other heads on "
            f"the same frozen encoder reach {max(rec.mean, 0):.2f}: the difference is failed "
            "retraining, not the encoder."
        )
    yield from _about_unavoidable_loss(found)
    if slow := next((seed.examined for seed in split.seeds if seed.is_slow), None):
        yield (
            f"The budget is about {plan.head_steps / slow.episode_length:,.0f} episodes, too few "
            "to learn from pictures by reward. So RL ran only where nothing else won the return "
            "back, and only while it gained. For the paper's estimate, use --protocol paper."
        )
    if plan.teacher and (own := plan.teacher.env.source.label) != plan.test.source.label:
        yield (
            f"The teacher sees {own}. Whatever the encoder's observations lack of that counts as "
            f"{found.name}_rec too."
        )
    yield from plan.entry.origin.get("notes", ())
    yield from dict.fromkeys((*plan.train.notes, *plan.test.notes))
    for reason in sorted({why for seed in split.seeds if (why := seed.test.why_sampled)}):
        yield f"The agent's values are sampled, not exact, because {reason}."
    if not plan.continues and not plan.headless:
        yield "The agent's head cannot be trained, so the paper's protocol starts from a fresh one."
    if plan.bare_test.model is not None and plan.optimum is None:
        yield "The best policy with memory is too costly to plan, so the reference was trained."
    keyed = {"agent": plan.subject, "environment": plan.train.key}
    keyed |= {"test environment": plan.test.key} if split.name == "GR" else {}
    for name, key in keyed.items():
        if key.why_unkeyed:
            yield f"These trainings are never reused: the {name} has no key, as {key.why_unkeyed}."


def _about_what_ran(split: Split) -> Iterator[str]:
    """Whatever the numbers are."""
    plan, seeds = split.plan, split.plan.options.run_seeds
    if lost := sorted({*seeds} - {seed.seed for seed in split.seeds}):
        yield (
            f"The means cover {len(split.seeds)} of {len(seeds)} seeds. Failed: "
            f"{', '.join(map(str, lost))}. Running the command again retries only those."
        )
    if plan.options.preset == "quick":
        yield "The quick preset only shows that this runs. Do not draw conclusions from it."
    yield from plan.entry.origin.get("warnings", ())
    if plan.options.discount == 1 and not plan.options.train_shift:
        yield from _about_recorded_returns(split)
    for label, env in {env.source.label: env for env in (plan.train, plan.test)}.items():
        if env.why_not_finite:
            yield f"Values in {label} are sampled, not exact, because {env.why_not_finite}."
        yield from env.warnings
    for name, error in _given_up(split).items():
        yield f"The {name} search gave up ({error}), so the result does without it."
    if any(seed.trained and seed.trained.collapsed for seed in split.seeds):
        yield (
            "The representation collapsed: different observations get all but the same features. "
            "A metric loss does that when rewards never differ."
        )


def _given_up(split: Split) -> dict[str, str]:
    errors = dict[str, str]()
    for group in split.groups:
        for seed in filter(None, (*group.seeds, group.pooled, group.untrained)):
            found = *seed.heads.values(), *seed.whole_agents.values(), *seed.in_training.values()
            errors |= {each.name: each.error for each in found if each.error}
            errors |= seed.repairs.errors if seed.repairs else {}
        if group.explained and (error := group.explained.facts.get("error")):
            errors["probe"] = error
    return errors


def _about_recorded_returns(split: Split) -> Iterator[str]:
    plan = split.plan
    for member in plan.members.values() or [plan]:
        own = [seed for seed in split.seeds if seed.plan is member]
        if scores := [seed.train.scores.score for seed in own if seed.train.scores]:
            returns, name = np.concatenate(scores), plan.checkpoints.get(own[0].seed)
            mean, error = float(returns.mean()), standard_error(returns)
            if text := shortfall(member.entry.origin, mean, error):
                yield f"{name}: {text}" if name else text


def _about_reference(reference: Reference, where: str) -> Iterator[str]:
    best, worst, beaten = reference.best, reference.worst, reference.beaten
    if best and worst and reference.scale is None:
        yield (
            f"The scale{where} is within noise: the best value, {best.value:.4g} ({best.source}), "
            f"is not clearly above the worst, {worst.value:.4g} ({worst.source}). Only raw values "
            "are given; set the ends with --optimal and --worst."
        )
    elif beaten and reference.trained and reference.trained.by == TEACHER:
        yield (
            f"A head reached {beaten.value:.4g}, more than the teacher's "
            f"{reference.trained.value:.4g}, and is the reference. A better encoder may reach more."
        )
    elif beaten and reference.trained:
        yield (
            f"The reference is weak: the best agent with another encoder reached "
            f"{reference.trained.value:.4g}, so it was raised to the best value seen, "
            f"{beaten.value:.4g}. A better encoder may reach more. If you know what can be reached "
            "there, give it with --optimal."
        )
    elif beaten and best:
        yield (
            f"The {best.source} reference{where}, {best.value:.4g}, is too low: an agent reached "
            f"{beaten.value:.4g}. Negative regrets are left as they are; correct --optimal."
        )


def _about_selection(found: Diagnosis) -> Iterator[str]:
    """Choosing by the score would bias it, so a winner that was outscored stays the winner."""
    split, gains = found.split, defaultdict[str, list[float]](list)
    for seed, returns in _with_returns(split):
        for name, head in seed.candidates.items():
            gains[name].extend(head.returns - returns)
    clear = {n: fmean(each) for n, each in gains.items() if fmean(each) > 2 * standard_error(each)}
    if not (clear and found.scale):
        return
    name = max(clear, key=clear.__getitem__)
    tried = [seed for seed in split.seeds if name in seed.candidates]
    where = f" in {_named(split, tried)}" if len(tried) < len(split.seeds) else ""
    if (share := clear[name] / found.scale.size) > _DISAGREEMENT:
        yield (
            f"The {name} head lost on the selection episodes, but outscored the winner by "
            f"{share:.2f} of the scale{where}, so {found.name}_rec may be too high. "
            "Raise --episodes."
        )


def _about_unavoidable_loss(found: Diagnosis) -> Iterator[str]:
    """A given V* may be beyond any agent, and one that was found may hide a loss."""
    best, before = found.split.reference.best, found.split.estimate("V_train")
    if found.name != "GR" or not (best and found.scale):
        return
    if best.source == "given" and found.blames_the_encoder and not found.withheld:
        yield (
            f"This verdict assumes that some agent can reach {best.value:.4g} in the test "
            "environment. Whatever the shift destroys for every encoder counts as GR_rec too. "
            "Without --optimal, V* is planned, declared or trained in that environment."
        )
    fell = before and found.scale.gap(before.mean, best.value) > found.threshold
    if before and fell and best.source == "trained" and not found.follows_drop:
        yield (
            f"V*, {best.value:.4g}, is below the return in training, {before.mean:.4g}, and no "
            "regret counts that gap. Either the test environment allows no more, or the "
            "reference needs more --steps."
        )


def _is_random(split: Split, returns: Returns) -> bool:
    random, scale = split.reference.random, split.reference.scale
    if random is None or scale is None:
        return False
    noise = 2 * math.hypot(random.error, standard_error(returns))
    gain = float(returns.mean()) - random.value
    return gain <= max(noise, SMALL * scale.size) and scale.best - random.value > noise


def _with_returns(split: Split) -> Iterator[tuple[SeedResults, Returns]]:
    """Each seed, with the best head's returns on its scoring episodes."""
    for group in split.groups:
        yield from zip(group.seeds, group.head.returns, strict=True)


def _named(split: Split, seeds: Sequence[SeedResults]) -> str:
    if names := split.plan.checkpoints:
        return f"checkpoint {', '.join(names[seed.seed] for seed in seeds)}"
    return f"seed{'s' * (len(seeds) > 1)} {', '.join(str(seed.seed) for seed in seeds)}"
