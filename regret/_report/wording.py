"""What the reports call things. Every format goes through here, so all name them alike."""

from collections import Counter
from collections.abc import Iterable, Sequence

from regret._base.errors import InputError
from regret._base.findings import Bounds, Estimate, Findings, Repair
from regret._report.cells import Numeral, number, plus_minus

# In the order of display. Raw values come first, and each estimate follows the one it qualifies.
MEANINGS = {
    "V_train": "return in training",
    "V_test": "return in test",
    "V_retrained": "return with the best head",
    "V_retrained_own": "of its own head's shape",
    "V_retrained_paper": "by the paper's protocol",
    "V_repaired": "return with another encoder",
    "drop": "what the shift took",
    "drop_head": "a new head won it back",
    "drop_encoder": "only another encoder did",
    "drop_unrecovered": "nothing did",
    "R": "regret in training",
    "R_rec": "recognition regret",
    "R_rec_paper": "by the paper's protocol",
    "R_rec_floor": "its lower bound",
    "R_dec": "decision regret",
    "R_dec_paper": "by the paper's protocol",
    "GE": "generalization error",
    "GR": "generalization regret",
    "GR_rec": "recognition regret",
    "GR_rec_paper": "by the paper's protocol",
    "GR_rec_floor": "its lower bound",
    "GR_dec": "decision regret",
    "GR_dec_paper": "by the paper's protocol",
    "DF": "denoising factor",
    "DF_ood": "denoising factor in test",
}
SHARES = {"drop_head": "Head", "drop_encoder": "Encoder", "drop_unrecovered": "Unrecovered"}
"""The parts of the drop."""
REGRET_UNIT, DROP_UNIT = "V* − worst", "V_train − worst"

_SOURCES = {
    "exact": "exact, by planning",
    "trained": "a trained agent",
    "best seed": "the best seed",
    "random": "a random policy",
}
_BOUNDS = {"≤": ", at most", "≥": ", at least", "≈": ", roughly", "": ""}
_MOST_LAYERS_NAMED = 3


def check_some(runs: Sequence[Findings]) -> None:
    if not runs:
        raise InputError("There is nothing to report. Give at least one result.")


def in_display_order(keys: Iterable[str]) -> list[str]:
    """Each key once: the known ones first, then the others as they came."""
    present = dict.fromkeys(keys)
    return [key for key in MEANINGS if key in present] + [k for k in present if k not in MEANINGS]


def quantities(run: Findings) -> list[str]:
    """The keys of the summary that have a value."""
    return [key for key in in_display_order(run.summary) if run.summary[key].mean is not None]


def has_drop(run: Findings) -> bool:
    return run.estimate("drop").mean is not None


def led_by_drop(runs: Sequence[Findings]) -> bool:
    """Rows compare on the drop, and so goes the verdict of one run whose V* is unknown."""
    return any(map(has_drop, runs)) and (len(runs) > 1 or runs[0].at_least)


def bound(run: Findings, key: str) -> str:
    """A sign for what a failed search may have left: `≤`, `≥`, `≈` for both, or nothing.

    A better head would lower the encoder's part, and a better whole agent would raise it.
    """
    if run.estimate(key).mean is None:
        return ""
    if key == "drop_encoder" and run.at_most:
        return "≈" if (run.estimate("drop_unrecovered").mean or 0) > run.settings.threshold else "≤"
    if key == f"{run.split}_rec" and run.at_most:
        return "≈" if run.at_least else "≤"
    return "≥" * (run.at_least and key in (run.split, f"{run.split}_rec"))


def meaning(run: Findings, key: str) -> str:
    return MEANINGS.get(key, "") + _BOUNDS[bound(run, key)]


def brief(estimate: Estimate, sign: str = "") -> Numeral:
    """The mean ± the longer arm of the interval."""
    mean, ends = estimate.mean, estimate.interval
    margin = None if mean is None or ends is None else max(ends[1] - mean, mean - ends[0])
    return Numeral(f"{sign} {plus_minus(mean, margin)}".lstrip())


def spell(run: Findings, key: str, value: float | None) -> Numeral:
    """Returns are in the user's unit, so where all are tiny they are not rounded to zero."""
    size = max(abs(each or 0) for each in (value, run.reference.value, run.reference.worst))
    if key.startswith("V") and value and size < 0.01:
        return Numeral(f"{value:.2e}")
    return number(value)


def headline(run: Findings) -> str:
    """The verdict, with what qualifies it."""
    flags = ["overfit"] * run.overfit + ["untrained"] * run.untrained
    return f"{run.verdict} ({', '.join(flags)})" if flags else run.verdict


def brief_verdict(run: Findings) -> str:
    """For a row. An untrained agent's verdict would mislead without that word."""
    return run.verdict + " (untrained)" * run.untrained


def facts(run: Findings) -> dict[str, str]:
    """What was compared, against what, and what did best."""
    settings, shifted = run.settings, run.split == "GR"
    method = [
        _counted(len(run.seeds), "seed"),
        f"{settings.protocol} protocol",
        f"{settings.preset} preset",
        f"{settings.values} values",
        f"{'sampled' if settings.actions == 'sample' else settings.actions} actions",
        *[f"discount {settings.discount}"] * (settings.discount != 1),
    ]
    found = {
        "Agent": run.agent,
        "Cut": (settings.source or {}).get("cut"),
        "Train" if shifted else "Environment": settings.train,
        "Test": shifted and run.test,
        "Method": ", ".join(method),
        "Reference": _scale(run, run.reference, at_least=run.at_least),
        "In training": shifted and _scale(run, run.train_reference),
        "Best head": _winners(run),
        "Repair": _chosen_repairs(run),
        "Intervals": run.interval,
    }
    return {name: str(text) for name, text in found.items() if text}


def remarks(run: Findings) -> list[tuple[str, str]]:
    """(kind, sentence) for each failure, warning and note, gravest first."""
    failures = [f"{each.job}: {each.error}" for each in run.failures]
    kinds = {"Failed": failures, "Warning": run.warnings, "Note": run.notes}
    return [(kind, text) for kind, texts in kinds.items() for text in texts]


def shared_remarks(runs: Sequence[Findings]) -> list[tuple[str, str]]:
    """The remarks of several runs, each said once and led by the runs it concerns."""
    concerned: dict[tuple[str, str], dict[int, str]] = {}
    for index, run in enumerate(runs):
        for remark in remarks(run):
            concerned.setdefault(remark, {})[index] = run.label
    said = [
        (kind, f"{'All runs' if len(who) == len(runs) else '; '.join(who.values())}: {text}")
        for (kind, text), who in concerned.items()
    ]
    return sorted(said, key=lambda remark: ("Failed", "Warning", "Note").index(remark[0]))


def control_findings(run: Findings) -> list[tuple[str, str]]:
    """("Control", sentence) once for each control that has something to say."""
    said = {each.name: each.finding for each in run.controls if each.finding}
    return [("Control", f"{name}: {text}") for name, text in said.items()]


def layers_of(repair: Repair) -> str:
    if len(repair.layers) > _MOST_LAYERS_NAMED:
        return f"{repair.layers[0]} to {repair.layers[-1]}"
    return ", ".join(repair.layers)


def split_names(runs: Sequence[Findings]) -> str:
    return " or ".join(sorted({run.split for run in runs}))


def split_labels(runs: Sequence[Findings]) -> list[str]:
    """The labels. Among splits of GR, a split of R is marked as one."""
    mixed = len({run.split for run in runs}) > 1
    return [f"{run.label} (R)" if mixed and run.split == "R" else run.label for run in runs]


def _scale(run: Findings, ends: Bounds, *, at_least: bool = False) -> str:
    top = "the teacher" if ends.by == "teacher" else ends.source
    named = [
        ("V* at least" if at_least else "V*", ends.value, top, "; weak" * ends.weak),
        ("worst", ends.worst, ends.worst_source, ""),
    ]
    return ", ".join(
        f"{name} {spell(run, 'V', value)} ({_SOURCES.get(source, source)}{weak})"
        for name, value, source, weak in named
        if value is not None and source
    )


def _winners(run: Findings) -> str:
    wins = Counter(seed.winner for seed in run.seeds if seed.winner)
    if (best := run.winner) is None:
        return _tally(wins)
    size = f"; {best.weights:,} weights" if best.weights else ""
    if size and best.own_weights:
        size += f", against the agent's own {best.own_weights:,}"
    return f"{_tally(wins)}. " * (len(wins) > 1) + f"{best.name}: {best.title}{size}"


def _chosen_repairs(run: Findings) -> str:
    """Its return is stated, because the best repair need not be one that works."""
    chosen = [repair for repair in run.repairs if repair.chosen]
    if len(chosen) != 1:
        return _tally(Counter(repair.name for repair in chosen))
    [repair] = chosen
    parts = [
        f"{repair.name}: {repair.title}",
        repair.layers and f"refits {layers_of(repair)}",
        repair.weights and f"{repair.weights:,} weights",
        repair.value is not None and f"return {spell(run, 'V', repair.value)}",
    ]
    return "; ".join(str(part) for part in parts if part)


def _tally(wins: Counter[str]) -> str:
    return ", ".join(f"{name} ({_counted(n, 'seed')})" for name, n in wins.most_common())


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
