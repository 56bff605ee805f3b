"""Settings that are well formed, and may still not be what the operator meant."""

from langsmith.utils import tracing_is_enabled

from bots.platform import Finding
from service.settings import unknown_variables

TRACING = (
    "LangSmith tracing is on. It exports prompts, memories and answers as plain text, beyond the "
    "reach of erasing. Unset LANGSMITH_TRACING (or LANGCHAIN_TRACING_V2) to stop that."
)


def check_environment() -> list[Finding]:
    findings = [Finding("Settings", each, warning=True) for each in unknown_variables().values()]
    if tracing_is_enabled():
        findings.append(Finding("Tracing", TRACING, warning=True))
    return findings
