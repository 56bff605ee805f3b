"""Find what is wrong with the Slack settings, and say how to mend it."""

import re
from contextlib import suppress

from rapport_bots.platform.errors import PlatformError, TransientError
from rapport_bots.platform.findings import Finding
from rapport_bots.slack.api import RATE_LIMITED, SlackApi
from rapport_bots.slack.client import SlackClient
from rapport_bots.slack.config import SlackConfig
from rapport_bots.slack.manifest import SCOPES

BOT_TOKEN, APP_TOKEN = "SLACK_BOT_TOKEN", "SLACK_APP_TOKEN"
PREFIXES = {BOT_TOKEN: "xoxb-", APP_TOKEN: "xapp-"}
FIXES = {
    BOT_TOKEN: "Install the app and copy its bot token (xoxb-) from OAuth & Permissions.",
    APP_TOKEN: "Turn on Socket Mode, and under Basic Information make an App-Level Token (xapp-) "
    "with the connections:write scope.",
}


async def check(config: SlackConfig) -> list[Finding]:
    """Report on tokens, scopes and the API. A rate limit is a warning, not a fault."""
    findings = setting_faults(config)
    unusable = {finding.subject for finding in findings}
    if "SLACK_API_URL" in unusable:
        return findings
    async with SlackClient(config) as client:
        if BOT_TOKEN not in unusable:
            findings += await _check_bot(client.api)
        if config.app_token and APP_TOKEN not in unusable:
            findings.append(await _check_socket(client.api, config.app_token))
    if config.signing_secret and not config.app_token:
        findings.append(Finding("Slack events", "By signed HTTP requests, on PORT."))
    return findings


def setting_faults(config: SlackConfig) -> list[Finding]:
    """List the faults that show without asking Slack."""
    tokens = {BOT_TOKEN: config.bot_token or "", APP_TOKEN: config.app_token or ""}
    faults = {}
    for setting, other in ((BOT_TOKEN, APP_TOKEN), (APP_TOKEN, BOT_TOKEN)):
        token = tokens[setting]
        if token.startswith(PREFIXES[other]):
            faults[setting] = f"{setting} holds the token that belongs in {other}. Swap them."
        elif token and not re.fullmatch(rf"{PREFIXES[setting]}[!-~]+", token.strip()):
            faults[setting] = f"{setting} is not that kind of token. {FIXES[setting]}"
    if not config.bot_token:
        faults[BOT_TOKEN] = f"{BOT_TOKEN} is not set. {FIXES[BOT_TOKEN]}"
    if not (config.app_token or config.signing_secret):
        faults[APP_TOKEN] = (
            f"Slack has no way to send events. Set {APP_TOKEN} for Socket Mode, "
            "or SLACK_SIGNING_SECRET for HTTP."
        )
    if not re.match(r"https?://[^/\s]", config.base_url):
        faults["SLACK_API_URL"] = "SLACK_API_URL must look like https://slack.com/api/."
    return [Finding(setting, detail, fault=True) for setting, detail in faults.items()]


def explain(setting: str, error: PlatformError) -> str:
    """Name the cause and the fix for a call that failed with this setting's token."""
    if str(error) == RATE_LIMITED:
        return f"Slack is limiting requests, so {setting} was not checked. Try again in a minute."
    if _is_outage(error):
        return f"Slack's API does not answer ({error}). Check the network and SLACK_API_URL."
    return f"Slack refused {setting} ({error}). {FIXES[setting]}"


async def _check_bot(api: SlackApi) -> list[Finding]:
    try:
        me = await api.auth_test()
    except PlatformError as error:
        return [_failed(BOT_TOKEN, error)]
    if me.get("is_enterprise_install"):
        detail = "The app is installed for a whole organisation. Install it in one workspace."
        return [Finding(BOT_TOKEN, detail, fault=True)]
    findings = [Finding(BOT_TOKEN, f"Signed in to workspace {me['team_id']}.")]
    granted = me.headers.get("x-oauth-scopes")
    if granted is None:
        detail = "Slack did not list them. Let any proxy pass on the x-oauth-scopes header."
        findings.append(Finding("Slack scopes", detail, warning=True))
    elif missing := sorted(set(SCOPES) - set(granted.replace(" ", "").split(","))):
        detail = (
            f"The Slack app lacks the scopes {', '.join(missing)}. "
            "Update it from `rapport manifest slack`, then reinstall it."
        )
        findings.append(Finding("Slack scopes", detail, fault=True))
    else:
        findings.append(Finding("Slack scopes", f"All {len(SCOPES)} are granted."))
    if await _is_of_another_app(api, me["bot_id"]):
        detail = f"{BOT_TOKEN} and {APP_TOKEN} are of different apps. Copy both from one app."
        findings.append(Finding(APP_TOKEN, detail, fault=True))
    return findings


async def _is_of_another_app(api: SlackApi, bot: str) -> bool:
    """An app-level token spells out its app's id. A mismatch would connect, and hear nothing."""
    if spelled := re.match(r"xapp-\d+-(A[A-Z0-9]{8,})-", api.config.app_token or ""):
        with suppress(PlatformError):  # a missing scope or an outage has a finding of its own
            return (await api.bots_info(bot=bot))["bot"].get("app_id") not in (None, spelled[1])
    return False


async def _check_socket(api: SlackApi, token: str) -> Finding:
    try:
        await api.apps_connections_open(app_token=token)
    except PlatformError as error:
        return _failed(APP_TOKEN, error)
    return Finding(APP_TOKEN, "Socket Mode is available.")


def _failed(setting: str, error: PlatformError) -> Finding:
    if str(error) == RATE_LIMITED:
        return Finding(setting, explain(setting, error), warning=True)
    # The listener waits out an outage, and must see an uninstall to start its grace period.
    transient = _is_outage(error) or str(error) == "account_inactive"
    return Finding(setting, explain(setting, error), fault=True, transient=transient)


def _is_outage(error: PlatformError) -> bool:
    return isinstance(error, TransientError) or str(error).startswith("http_")
