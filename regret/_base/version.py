"""The release, and the format of everything it stores."""

from regret._base.errors import InputError

VERSION = "0.3.0"
FORMAT = 3


class Corrupt(InputError):
    """A file that is not what regret wrote."""


def check_format(format: object, name: object) -> None:
    if not isinstance(format, int):
        raise Corrupt(f"{name} is damaged: it states no format.")
    if format > FORMAT:
        raise InputError(
            f"{name} has format {format}, but regret {VERSION} reads up to format {FORMAT}. "
            "Upgrade regret to open it; it has not been changed."
        )
