"""What a check of the setup reports, to `rapport doctor` and at the start of `rapport serve`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    """One result of checking a part of the setup."""

    subject: str
    detail: str  # for a fault or warning: the cause and the fix, in one line with no secret
    fault: bool = False
    warning: bool = False
    transient: bool = False  # a fault that `serve` starts in spite of, such as an outage
