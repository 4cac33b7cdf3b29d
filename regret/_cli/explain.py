"""`regret explain`."""

from pathlib import Path
from typing import TYPE_CHECKING

from regret._base.errors import InputError
from regret._base.types import Json
from regret._cli.terminal import console, default_folder, import_library, perform, say

if TYPE_CHECKING:
    from regret._api.explain import Explanation


def explain(run: str | None, options: Json) -> None:
    as_json = options.pop("json", False)
    # Other options, or another seed, give another explanation, which must not replace this one.
    deciding = {f"--{name}": value for name, value in options.items()}
    named_after = map(options.get, ("train", "test", "agent", "encoder"))
    own = Path(default_folder(["explanation", *named_after], deciding))
    options.setdefault(
        "out", own if run is None else Path(run, own.name if options else "explanation")
    )

    def work() -> "Explanation":
        import_library()
        from regret._api.explain import explain

        if run is not None and not Path(run).expanduser().is_dir():
            raise InputError(f"There is no run folder {run}. An agent is named with --agent.")
        with console(stderr=True).status("Playing and probing"):
            return explain(options.pop("train", None), run=run, **options)

    def show(found: "Explanation") -> None:
        from regret._report.explanation_documents import layout

        console().print(layout(found.to_dict()))

    perform(work, show, as_json=as_json)
    say(f"\nThe page is {Path(options['out'], 'explanation.html')}, with its figures beside it.")
