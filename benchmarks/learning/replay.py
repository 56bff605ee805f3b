"""Requests written to files, for answers from a model that no endpoint reaches."""

import hashlib
import json
from pathlib import Path

from tests.fakes.model import Request


class RecordedAnswers:
    """Answers a request from `KEY.answer.json`, or else writes it to `KEY.request.json`.

    The key is a hash of the request, so a changed prompt never gets an old answer. An answer is
    the JSON that the request's schema asks for. A missing one counts as empty for now, so that one
    pass records every story's requests. Those that then change are recorded by the next pass.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.missing: set[str] = set()
        folder.mkdir(parents=True, exist_ok=True)
        for path in folder.glob("*.request.json"):  # only what is still unanswered has one
            path.unlink()

    def __call__(self, request: Request) -> object:
        body = {name: request.body[name] for name in ("messages", "response_format")}
        asked = json.dumps(body, ensure_ascii=False, indent=1)
        key = f"{request.schema_name}-{hashlib.sha256(asked.encode()).hexdigest()[:12]}"
        if (answer := self._folder / f"{key}.answer.json").exists():
            return answer.read_text(encoding="utf-8")
        self.missing.add(key)
        (self._folder / f"{key}.request.json").write_text(asked, encoding="utf-8")
        return {"links": []} if request.schema_name == "comparison" else {"facts": []}
