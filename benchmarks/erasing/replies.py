"""What one deletion takes from later replies: too much, or too little.

Each is previewed, which plans it as erasing does, so that every deletion meets a whole history.
"""

import json
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from statistics import mean, median

from benchmarks.importing import NoWorkers
from benchmarks.recall.sets import throwaway_database
from rapport_memory.forgetting import Forgetter
from rapport_memory.forgetting.sentences import sentences_in
from rapport_memory.metrics import Metrics
from rapport_memory.recall.embeddings import Embeddings
from rapport_memory.records import Message
from tests.embedder import default_embedder
from tests.world import World

CASES = Path(__file__).with_name("paraphrases.jsonl")
KINDS = ("said", "in_part", "paraphrase", "unrelated")
EVERY = 3  # of the person's messages


async def run(data: Path) -> None:
    async with throwaway_database() as db:
        world, parts = World(db), (db, NoWorkers(), Metrics())
        forgetter = Forgetter(*parts, embeddings=Embeddings(default_embedder()))
        await _labelled(world, {"up": forgetter, "down": Forgetter(*parts)})
        await _conversation(world, forgetter, data / "locomo" / "conv-26" / "messages.jsonl")


async def _labelled(world: World, forgetters: dict[str, Forgetter]) -> None:
    """Give each case a DM of its own, where no other talk shows which words are common."""
    counts: dict[tuple[str, str, str], Counter[str]] = {}
    for number, case in enumerate(_records(CASES)):
        said = await world.say(f"person{number}", case["said"])
        asked = await world.say(f"person{number}", "?")
        replies = {kind: await world.reply(asked, case[kind]) for kind in KINDS}
        account = await world.account(f"person{number}")
        for state, forgetter in forgetters.items():
            lost = await forgetter.preview(account, message_ids=[said.id])
            row = counts.setdefault((case["half"], case["language"], state), Counter())
            row.update(["cases", *(kind for kind in KINDS if replies[kind].id in lost.messages)])
    print(
        "| Half | Language | Embedder | Cases | Word for word | In part | Paraphrase | Unrelated |"
    )
    for key, row in sorted(counts.items()):
        print("|", " | ".join([*key, *(str(row[each]) for each in ("cases", *KINDS))]), "|")


async def _conversation(world: World, forgetter: Forgetter, file: Path) -> None:
    """Store a conversation as one DM thread, in which the second speaker is the bot."""
    records = _records(file)
    stored: list[Message] = []
    for record in records:
        if record["author"] == records[0]["author"]:
            stored.append(asked := await world.say("sam", record["text"], at=datetime.now(UTC)))
        else:
            stored.append(await world.reply(asked, record["text"]))
    own = [each for each in stored if not each.from_bot and each.id < stored[-2].id][::EVERY]
    account, last = await world.account("sam"), await world.say("sam", "?")
    touched, unasked, survivors = [], [], 0
    for said in own:
        longest = max(sentences_in(said.text), key=len)
        echo = await world.reply(last, f"As you put it: {longest}")
        lost = await forgetter.preview(account, message_ids=[said.id])
        survivors += longest in lost.left_of(echo)
        async with world.db.connection() as conn:
            await conn.execute("DELETE FROM messages WHERE id = %s", [echo.id])
        later = [each for each in stored if each.from_bot and each.id > said.id]
        changed = [each for each in later if not lost.left_of(each).startswith(f"{each.text}\n")]
        touched.append(len(changed) / len(later))
        unasked.append(sum(each.parent_id != said.id for each in changed) / len(later))
    print(f"\n{len(own)} deletions. Repeats at the thread's end that survived: {survivors}.")
    for name, shares in (("with its own answer", touched), ("without it", unasked)):
        print(
            f"Later replies touched, {name}: median {median(shares):.1%}, mean {mean(shares):.1%}"
        )


def _records(file: Path) -> list[dict[str, str]]:
    return list(map(json.loads, file.read_bytes().splitlines()))
