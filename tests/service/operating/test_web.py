import socket

import aiohttp
import pytest
from prometheus_client.parser import text_string_to_metric_families

from rapport_memory.errors import RapportError
from tests.fakes.slack.delivery import SIGNING_SECRET
from tests.running import idle, until
from tests.service.operating.conftest import free_port

TOKEN = "metrics-token"


@pytest.fixture
async def http(configured, environ):
    environ.update(PORT=str(free_port()), RAPPORT_METRICS_TOKEN=TOKEN)
    async with aiohttp.ClientSession(f"http://127.0.0.1:{environ['PORT']}") as session:
        yield session


async def scrape(http):
    response = await http.get("/metrics", headers={"Authorization": f"Bearer {TOKEN}"})
    families = text_string_to_metric_families(await response.text())
    samples = (sample for family in families for sample in family.samples)
    return {(each.name, *each.labels.values()): each.value for each in samples}


async def becomes(http, status, **parts):
    async def is_so():
        response = await http.get("/readyz")
        return (response.status, await response.json()) == (status, parts)

    await until(is_so)


async def test_readiness_follows_each_platform(http, slack, discord, served):
    async with served("slack", "discord"):
        await becomes(http, 200, database=True, slack=True, discord=True)
        slack.fail("apps.connections.open", "error", times=1000)
        await slack.drop_sockets()
        await becomes(http, 503, database=True, slack=False, discord=True)
        assert (await http.get("/healthz")).status == 200


async def test_readiness_and_metrics_tell_of_a_lost_database(http, served, db, postgres_url):
    async def admit(allowed):
        async with await db.pool.connection_class.connect(postgres_url, autocommit=True) as server:
            await server.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS {allowed}")
            await server.execute(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s", [name]
            )

    async with db.connection() as conn:
        name = conn.raw.info.dbname
    async with served("clock"):
        await admit(False)
        await becomes(http, 503, database=False)
        samples = await scrape(http)
        assert samples["rapport_database_up",] == 0
        assert ("rapport_queue_depth", "answer") not in samples
        await admit(True)
        await becomes(http, 200, database=True)


@pytest.mark.parametrize(("token", "status"), [(TOKEN, 401), ("", 404)])
async def test_metrics_need_their_token_even_from_loopback(http, environ, served, token, status):
    environ["RAPPORT_METRICS_TOKEN"] = token
    async with served("clock"):
        for given in ("", "Bearer ", "Bearer wrong", "Bearer é", f"Basic {TOKEN}"):
            assert (await http.get("/metrics", headers={"Authorization": given})).status == status


async def test_metrics_show_the_queue_while_no_worker_runs(http, slack, served, db):
    async with served("slack"):
        ana = slack.add_user("Ana")
        await slack.say(ana, slack.dm(ana), "Hello")
        await slack.acknowledged()
        async with db.connection() as conn:
            await conn.execute("UPDATE turns SET queued_at = now() - interval '1 hour'")
        samples = await scrape(http)
    assert samples["rapport_queue_depth", "answer"] == 1
    assert samples["rapport_queue_age_seconds", "answer"] >= 3600
    assert samples["rapport_queue_depth", "learn"] == 0


async def test_a_signed_http_event_is_answered_and_counted(http, slack, environ, served, db):
    environ.update(SLACK_APP_TOKEN="", SLACK_SIGNING_SECRET=SIGNING_SECRET)
    slack.delivery.request_url = f"http://127.0.0.1:{environ['PORT']}/slack/events"
    async with served():
        ana = slack.add_user("Ana")
        said = await slack.say(ana, slack.dm(ana), "I live in Tokyo.")
        await slack.until(lambda: slack.replies_to(said))
        await idle(db)
        assert (await http.post("/slack/events", json={})).status == 401
        samples = await scrape(http)
    assert samples["rapport_turn_seconds_count",] == 1
    assert samples["rapport_facts_total", "learned"] == 1
    assert samples["rapport_errors_total", "slack"] == 1
    assert samples["rapport_errors_total", "model"] == 0


async def test_a_port_in_use_is_named(configured, environ, served):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        environ["PORT"] = str(taken.getsockname()[1])
        with pytest.raises(RapportError, match=f"Port {environ['PORT']} is in use"):
            async with served("clock"):
                pass
