from tests.journeys.conftest import on_slack

__all__ = ["on_slack"]
