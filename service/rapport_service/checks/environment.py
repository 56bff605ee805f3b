"""Settings that are well formed, and may still not be what the operator meant."""

import re

from langsmith.utils import tracing_is_enabled

from rapport_bots.platform.findings import Finding
from rapport_service.settings import Settings, unknown_variables

TRACING = (
    "LangSmith tracing is on. It exports prompts, memories and answers as plain text, beyond the "
    "reach of erasing. Unset LANGSMITH_TRACING (or LANGCHAIN_TRACING_V2) to stop that."
)

NOT_AN_ID = (
    "holds something that is no id, and so matches nothing. Write ids, not names: in Slack they "
    "are in a link or a profile, and Discord's Developer Mode offers Copy ID."
)
_ID = "[A-Z][A-Z0-9]+|[0-9]+"
_ENTRIES = {  # the lists, and what each takes
    "(allow|block)_(spaces|channels|roles)": _ID,
    "(allow|block)_people": f"{_ID}|slack:[A-Z0-9]+:[A-Z0-9]+|discord:[0-9]+",
    "(in_line|no_mention|own_words)_channels": rf"{_ID}|\*",
}


def check_environment(settings: Settings) -> list[Finding]:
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
