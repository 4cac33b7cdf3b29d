import io

from rich.console import Console

from regret._cli.inspect_view import show


def test_names_are_shown_as_text():
    description = {
        "label": "[bold]mine\x1b",
        "kind": "torch module",
        "preprocessing": ["Clipped to ±10."],
        "mean_return": -110.2,
        "episodes": 50,
        "actions": "sample",
        "greedy_return": -100,
        "cuts": [{"name": "net[/0]", "width": 3136, "default": True}],
    }
    stream = io.StringIO()
    show(description, Console(file=stream, width=80))
    stream.seek(0)
    shown = " ".join(stream.read().split())
    assert shown == (
        "Agent [bold]mine Kind torch module Preprocessing Clipped to ±10. Mean return -110.2 "
        "over 50 episodes, with sampled actions; -100 with greedy ones "
        "Cut Width net[/0] 3,136 default"
    )
