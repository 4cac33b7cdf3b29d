"""The verdict in sentences, each of which is true of the numbers, and what to do next."""

from regret._base.settings import SAC
from regret._method.analysis.diagnosis import Diagnosis
from regret._method.analysis.split import Split
from regret._repairs import REPAIRS
from regret._searches.state import MATTERS

_BY_HEART = (
    "A blind replay of that head's actions earns as much, so it may have learned the task by "
    "heart, and says nothing about the features."
)
_ONLY_FOUND = "V* is only the best agent found, so a better encoder may reach more."
_UNRECOVERED = "the shift hides what the task needs, the task is harder, or the searches fell short"


def explanation(found: Diagnosis) -> str:
    name, rec, verdict = found.name, found.rec, found.verdict
    where = "in the test environment" if name == "GR" else "in this environment"
    if rec is None and not found.follows_drop:
        return "There is no scale to state regrets on, so only raw values are given."
    if found.withheld:
        why = "a search was still gaining" if found.in_sight else "no control shows it"
        numbers = _shares(found.split) if found.follows_drop or rec is None else None
        numbers = numbers or f"The best head found leaves {name}_rec at {rec and rec.mean:.2f}."
        return (
            f"{numbers} The encoder may be at fault, but {why}, so a better head has not been "
            "ruled out."
        )
    if found.unvouched:
        return (
            "The return fell in the test environment, and the reference is too weak to show how "
            "much of that fall could be avoided."
        )
    if verdict == "generalizes":
        return _about_little_loss(found, where)
    if verdict == "over-specific":
        return _about_the_head(found)
    total = found.split.estimate("drop" if found.follows_drop else name)
    if verdict == "inconclusive" and total and total.mean <= found.threshold:
        return f"The loss is {total.mean:.2f}, but its interval includes {found.threshold:g}."
    if found.follows_drop:
        conclusions = {
            "under-specific": "The encoder drops something that the task needs.",
            "unrecovered": f"So {_UNRECOVERED}.",
            "mixed": "No one share leads.",
            "inconclusive": "The intervals do not tell these shares apart.",
        }
        return f"{_shares(found.split)} {conclusions[verdict]}"
    if verdict == "under-specific":
        return (
            f"No head found on these features comes close to V* {where}: the encoder drops "
            "something that the task needs."
        )
    if verdict == "mixed":
        return "The encoder and the head each account for a good part of the loss."
    if found.plan.headless:
        return f"The interval of the recognition regret includes {found.threshold:g}."
    return "The intervals do not tell the encoder's share from the head's."


def next_step(found: Diagnosis) -> str:
    plan, preset, verdict = found.plan, found.plan.preset, found.verdict
    longer, more_steps = f"--head-steps {4 * preset.head_steps}", f"--steps {4 * preset.steps}"
    if plan.head_limit > plan.head_steps or plan.options.max_head_steps:
        longer += f" --max-head-steps {4 * plan.head_limit}"
    if found.untrained and plan.blueprint:
        return f"Train for longer: run the same command with {more_steps}."
    if found.rec is None and not found.follows_drop:
        best, worst = found.split.reference.best, found.split.reference.worst
        if best and worst and best.source == "given" and best.value <= worst.value:
            return f"Raise --optimal above the bottom of the scale, {worst.value:.4g}."
        return "Give the ends of the scale with --optimal and --worst, or more --episodes."
    if found.unvouched:
        return f"Give --optimal, or train every agent for longer: {more_steps}."
    if found.withheld and plan.headless and not plan.teacher:
        return f"Give a good agent for the task as --teacher, or the searches more: {longer}."
    if found.withheld:
        if found.in_sight or plan.teacher:
            return f"Run the same command with {longer}."
        if found.rec and found.rec.mean <= MATTERS:
            return f"Raise --threshold: controls run only for a regret above {MATTERS}."
        return f"Give the searches and their controls more: {longer} {more_steps}."
    if verdict == "generalizes":
        shift = "--shift" if plan.options.encoder is not None else "--test or --test-shift"
        untested = f"Try it in a shifted environment, with {shift}."
        return "Try a stronger shift." if found.name == "GR" else untested
    if verdict == "over-specific":
        return _retrain_the_head(found)
    if verdict == "under-specific":
        return _mend_the_encoder(found)
    if verdict == "mixed" and found.blames_the_encoder:
        return "Fine-tune the encoder and the head together."
    if verdict in ("mixed", "unrecovered"):
        return (
            "Check that the test environment shows what the task needs. If it does, give what can "
            f"be earned there with --optimal, or search for longer: {longer} {more_steps}."
        )
    if plan.members:
        return "Add more checkpoints with --agent."
    return f"Run the same command with --seeds {max(2 * len(plan.options.run_seeds), 5)}."


def _about_little_loss(found: Diagnosis, where: str) -> str:
    only_found = found.split.reference.at_least
    if found.plan.headless:
        best = "the best agent found" if only_found else "the best value"
        best = "the teacher" if found.plan.teacher and only_found else best
        return f"A head on these features comes close to {best}." + f" {_BY_HEART}" * found.by_heart
    if found.follows_drop:
        return f"The agent keeps nearly all of its return {where}."
    return f"The agent loses little {where}{' to the best agent found' * only_found}."


def _about_the_head(found: Diagnosis) -> str:
    if found.clears_the_features:
        return (
            "The features hold what the task needs, but the head does not use it: retraining the "
            "head alone wins back most of the loss."
        )
    won = "A new head on the same features wins back the larger part of the loss."
    if found.follows_drop:
        won = _shares(found.split)
    if found.by_heart:
        return f"{won} {_BY_HEART}"
    if found.split.reference.at_least or (rec := found.rec) is None:
        return f"{won} {_ONLY_FOUND}"
    return f"{won} It leaves {found.name}_rec at {rec.mean:.2f} [{rec.low:.2f}, {rec.high:.2f}]."


def _shares(split: Split) -> str:
    """Such as: Of the drop of 0.98, a new head wins back 0.10 and a table of colours 0.88 more."""
    total, head, encoder, rest = (
        estimate.mean if (estimate := split.estimate(key)) else 0.0
        for key in ("drop", "drop_head", "drop_encoder", "drop_unrecovered")
    )
    parts = [f"a new head wins back {max(head, 0):.2f}"]
    if encoder >= 0.005:
        parts.append(f"{_repair(split) or 'another encoder'} {encoder:.2f} more")
    if rest >= 0.005:
        parts.append(f"nothing that was tried wins back the other {rest:.2f}")
    listed = f"{', '.join(parts[:-1])}, and {parts[-1]}" if len(parts) > 1 else parts[0]
    return f"Of the drop of {total:.2f}, {listed}."


def _repair(split: Split) -> str | None:
    """What the repair is, if it is the best other encoder of every agent."""
    names = {group.other_encoder.found.name for group in split.groups if group.other_encoder}
    return REPAIRS[name].title if len(names) == 1 and (name := names.pop()) in REPAIRS else None


def _retrain_the_head(found: Diagnosis) -> str:
    if found.by_heart:
        return "Test where episodes vary, as with sticky actions or random starts."
    vary = " In training, randomise the features that should not matter." * (found.name == "GR")
    if found.own_shape_suffices:
        return (
            f"Keep the encoder and use the retrained head, saved in the run folder's heads/.{vary}"
        )
    size = max(group.head.found.size for group in found.split.groups)
    own = found.split.estimate("V_retrained_own")
    return (
        f"It took a head of {size:,} weights, saved in the run folder's heads/. The best of the "
        f"agent's own shape, with {found.plan.head_size:,}, reached only {own and own.mean:.4g}. "
        f"Use that head, or retrain the encoder.{vary}"
    )


def _mend_the_encoder(found: Diagnosis) -> str:
    repaired, retrained = map(found.split.estimate, ("V_repaired", "V_retrained"))
    is_ahead = repaired and retrained and repaired.low > retrained.mean
    if is_ahead and (repair := _repair(found.split)) is not None:
        return (
            f"Use the repair, {repair}, which `regret export --repaired` writes out. To last, "
            "retrain the encoder on more varied data."
        )
    if found.plan.teacher:
        return "Try an earlier --cut, a backbone's patch features, or another encoder."
    by_sac = isinstance(found.plan.preset.learner, SAC)
    larger = "--learner sac:hidden=512" if by_sac else "--network head=256"
    return (
        f"Try an earlier --cut or a larger head ({larger}), then retrain the encoder on more "
        "varied data."
    )
