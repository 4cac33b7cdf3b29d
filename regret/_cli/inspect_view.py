"""What `regret inspect` found, in a terminal."""

from rich.console import Console
from rich.table import Table
from rich.text import Text

from regret._base.types import Json


def show(description: Json, console: Console) -> None:
    """Print the facts about an agent, then its cuts."""

    def plain(value: object) -> Text:
        """Users' text, with no markup read and no control character sent."""
        return Text("".join(c if c.isprintable() else " " for c in str(value)))

    facts = Table.grid(padding=(0, 2, 0, 0))
    facts.add_column(style="bold", no_wrap=True)
    facts.add_column(overflow="fold")
    for name, values in _facts(description).items():
        for index, value in enumerate(values):
            facts.add_row("" if index else name, plain(value))
    console.print(facts, end="")
    console.print()
    if not description["cuts"]:
        console.print("No cuts were found. With --env, they are traced on real observations.")
        return
    cuts = Table(box=None, pad_edge=False)
    cuts.add_column("Cut", overflow="fold")
    cuts.add_column("Width", justify="right", no_wrap=True)
    cuts.add_column()
    for cut in description["cuts"]:
        cuts.add_row(plain(cut["name"]), f"{cut['width']:,}", "default" if cut["default"] else "")
    console.print(cuts)


def _facts(description: Json) -> dict[str, list[str]]:
    return {
        "Agent": [description["label"]],
        "Kind": [" ".join(filter(None, [description["kind"], description.get("algorithm")]))],
        "Environment": [description["env"]] if description.get("env") else [],
        "Preprocessing": description["preprocessing"] or [_none_found(description["kind"])],
        "Mean return": [] if description.get("mean_return") is None else [_return(description)],
        "Note": description.get("notes", []),
        "Warning": description.get("warnings", []),
    }


def _none_found(kind: str) -> str:
    if kind == "regret agent":
        return "Only what the agent holds."
    return "None found. If it was trained on normalised observations, give --obs-stats."


def _return(found: Json) -> str:
    actions = "sampled" if found["actions"] == "sample" else "greedy"
    said = f"{found['mean_return']:,.5g} over {found['episodes']} episodes, with {actions} actions"
    greedy = found.get("greedy_return")
    return said if greedy is None else f"{said}; {greedy:,.5g} with greedy ones"
