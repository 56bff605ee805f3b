"""How to reach one Slack workspace."""

from dataclasses import dataclass, field

from yarl import URL

SLACK_DOMAINS = ("slack.com", "slack-gov.com")


@dataclass(frozen=True)
class SlackConfig:
    bot_token: str | None = field(default=None, repr=False)
    app_token: str | None = field(default=None, repr=False)
    signing_secret: str | None = field(default=None, repr=False)
    api_url: str | None = field(default=None, repr=False)  # a proxy's may hold a password

    @property
    def base_url(self) -> str:
        return self.api_url or "https://slack.com/api/"

    def trusts(self, address: str, service: str) -> bool:
        """Tell whether an address is on the API's origin, or a host of Slack's such as `files`."""
        origins = [self.base_url, *(f"https://{service}.{domain}" for domain in SLACK_DOMAINS)]
        try:
            return _origin(address) in map(_origin, origins)
        except ValueError:
            return False


def _origin(address: str) -> tuple[str, str | None, int | None]:
    url = URL(address)
    return url.scheme, url.host, url.port
