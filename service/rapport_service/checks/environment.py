"""Settings that are well formed, and may still not be what the operator meant."""

import re

from langsmith.utils import tracing_is_enabled

from rapport_bots.platform.findings import Finding
from rapport_bots.registry import PLATFORMS
from rapport_service.settings import Settings, unknown_variables

TRACING = (
    "LangSmith tracing is on. It exports prompts, memories and answers as plain text, beyond the "
    "reach of erasing. Unset LANGSMITH_TRACING (or LANGCHAIN_TRACING_V2) to stop that."
)

_WHERE_IDS_ARE = ", and ".join(spec.where_ids_are for spec in PLATFORMS.values())
NOT_AN_ID = (
    "holds something that is no id, and so matches nothing. "
    f"Write ids, not names: {_WHERE_IDS_ARE}."
)
_ID = "|".join(spec.id_pattern for spec in PLATFORMS.values())
_ACCOUNT = "|".join(
    re.sub("[A-Z]+", f"(?:{spec.id_pattern})", spec.user_format) for spec in PLATFORMS.values()
)
_ENTRIES = {  # the lists, and what each takes
    "(allow|block)_(spaces|channels|roles)": _ID,
    "(allow|block)_people": f"{_ID}|{_ACCOUNT}",
    "(in_line|no_mention|own_words)_channels": rf"{_ID}|\*",
}


def check_environment(settings: Settings) -> list[Finding]:
    """Warn of unknown variables, list entries that are no ids, and LangSmith tracing."""
    advice = [*unknown_variables().values()]
    advice += [
        f"{Settings.variable(field)} {NOT_AN_ID}"
        for lists, entry in _ENTRIES.items()
        for field, value in settings
        if re.fullmatch(lists, field) and not all(re.fullmatch(entry, each) for each in value)
    ]
    findings = [Finding("Settings", each, warning=True) for each in advice]
    if tracing_is_enabled():
        findings.append(Finding("Tracing", TRACING, warning=True))
    return findings
