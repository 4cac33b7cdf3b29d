"""A study whose rows depend on the preset, with tables and figures of its own."""

from collections.abc import Callable, Mapping
from typing import Any

from regret._api.result import Results
from regret._api.run import Row
from regret._api.study import Study
from regret._base.settings import check_choice
from regret._method.options import PRESETS, Execution
from regret._report.exhibits import Exhibits


class BuiltInStudy(Study):
    """
    Args:
        declare: From a preset's name to the rows.
        exhibits: From the results to tables and figures, by file name.
    """

    def __init__(
        self, declare: Callable[[str], Study], exhibits: Callable[[Results], Exhibits]
    ) -> None:
        super().__init__()
        self._declare, self._draw = declare, exhibits

    def _rows(self, overrides: Mapping[str, Any]) -> tuple[list[Row], Execution]:
        preset = overrides.get("preset") or "standard"
        check_choice("--preset", preset, PRESETS)
        return self._declare(preset)._rows(overrides)

    def _exhibits(self, results: Results) -> Exhibits:
        return self._draw(results)
