"""Erasing reaches the replies that repeat a message which was fetched for one turn.

Its words were not stored, so they cannot be looked for later. Instead, the reply's sentences that
share a word with it are noted when the reply is recorded. That errs towards erasing.
"""

from collections.abc import Callable, Iterable, Sequence

from rapport_memory.db import fetched, messages
from rapport_memory.db.database import Connection
from rapport_memory.encryption import Cipher
from rapport_memory.forgetting.plan import ErasurePlan
from rapport_memory.forgetting.repeats import ErasedWords
from rapport_memory.forgetting.sentences import sentences_in
from rapport_memory.ids import MessageId, RoomId
from rapport_memory.recall.keywords import KeywordFinder, keywords_in
from rapport_memory.records import FetchedMessage

HASH_BYTES = 4


def sentences_by_source(
    cipher: Cipher, reply: Iterable[str], question: str, sources: Sequence[FetchedMessage]
) -> dict[FetchedMessage, bytes]:
    """Hash, for each source, the sentences that have a word of it or its author's name.

    Words that the question supplied do not count. It blocks, so use a thread.
    """
    finder = KeywordFinder()
    sentences = {_hash(cipher, s): keywords_in(s) for text in reply for s in sentences_in(text)}
    words = set[str]().union(*sentences.values())
    words -= finder.find(question, words)
    return {
        source: b"".join(key for key, own in sentences.items() if own & shared)
        for source in sources
        if (shared := finder.find(f"{source.speaker} {source.text}", words))
    }


async def cut_fetched(
    conn: Connection, plan: ErasurePlan, reaches: Callable[[RoomId], bool]
) -> None:
    """Add to a plan the sentences that rest on its messages, and on its `fetched` sources."""
    said = (each for each in (*plan.messages.values(), *plan.new_texts) if not each.from_bot)
    refs = list(map(fetched.ref_of, said))
    hashes: dict[MessageId, set[bytes]] = {}
    for which in plan.fetched + [fetched.SourceFilter(refs)] * bool(refs):
        for reply_id, joined in (await fetched.sentences_from(conn, which)).items():
            each = (joined[at : at + HASH_BYTES] for at in range(0, len(joined), HASH_BYTES))
            hashes.setdefault(reply_id, set()).update(each)
    lost = {}
    for reply in await messages.get_many(conn, hashes) if hashes else ():
        own = [*sentences_in(reply.text), *sentences_in(reply.tool_results)]
        going = [each for each in own if _hash(conn.cipher, each) in hashes[reply.id]]
        if going and reaches(reply.room_id):
            lost[reply.id] = set(going)
            # They stand for the source's words, which later replies may have had from them.
            source = reply.id, reply.thread_id
            plan.erased_words.append(ErasedWords("\n".join(going), reply.room_id, source))
    await plan.cut_replies(conn, lost)


def _hash(cipher: Cipher, sentence: str) -> bytes:
    return cipher.keyed_hash(sentence, HASH_BYTES)
