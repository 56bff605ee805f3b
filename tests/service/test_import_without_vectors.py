import json

from tests.memory.recall.endpoint import KEY, FakeEndpoint
from tests.running import invoke

LINE = {"id": "1", "thread": "t", "author": "ana", "time": "2024-03-01T09:30:00Z", "text": "Bees"}


async def test_an_import_says_when_the_embedder_was_down(env, tmp_path):
    (tmp_path / "history.jsonl").write_text(json.dumps(LINE))
    async with FakeEndpoint() as endpoint:
        env |= {
            "RAPPORT_EMBEDDER": "words",
            "RAPPORT_EMBEDDER_URL": endpoint.url,
            "RAPPORT_EMBEDDER_KEY": KEY,
        }
        endpoint.status = 429
        down = await invoke(env, "import", "history.jsonl", "--no-learn", cwd=tmp_path)
        endpoint.status = 200
        up = await invoke(env, "import", "history.jsonl", "--no-learn", cwd=tmp_path)
    assert (down.code, up.code) == (0, 0)
    assert "Texts without vectors: 1. The embedder failed" in down.err
    assert "without vectors" not in up.err
