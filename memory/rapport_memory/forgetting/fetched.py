"""Erasing reaches the replies that repeat a message which was fetched for one turn.

Its words were not stored, so they cannot be looked for later. Instead, the reply's sentences that
share a word with it are noted when the reply is recorded. That errs towards erasing.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from rapport_memory.db import fetched, messages
from rapport_memory.db.database import Connection
from rapport_memory.db.fetched import SourceFilter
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
    """Hash, for each source, the sentences that rest on it, and the words that each has from it.

    A sentence rests on a source if it has a word of it or its author's name, unless another source
    has all of those and more. Words of the question do not count. It blocks, so use a thread.
    """
    finder = KeywordFinder()
    sentences = {s: keywords_in(s) for text in reply for s in sentences_in(text)}
    words = set[str]().union(*sentences.values())
    words -= finder.find(question, words)
    said = {each: finder.find(each.text, words) for each in sources}
    held = [(each, frozenset(said[each] | finder.find(each.speaker, words))) for each in said]
    hashes: dict[FetchedMessage, bytes] = defaultdict(bytes)
    for sentence, own in sentences.items():
        shared = [(each, both) for each, has in held if (both := has & own)]
        distinct = {both for _, both in shared}
        widest = {both for both in distinct if not any(both < other for other in distinct)}
        for source in (each for each, both in shared if both in widest):
            taken = ("", *said[source] & own)
            hashes[source] += b"".join(_hash(cipher, sentence, word) for word in taken)
    return dict(hashes)


async def cut_fetched(
    conn: Connection, plan: ErasurePlan, reaches: Callable[[RoomId], bool]
) -> None:
    """Add to a plan the sentences that rest on the messages that it erases, stored or not.

    Of those that rest on a rewritten message, it adds the ones with a word that has gone from it.
    """
    refs = [fetched.ref_of(each) for each in plan.messages.values() if not each.from_bot]
    parents = await messages.get_many(conn, ids) if (ids := plan.showing_less) else []
    rewritten = {fetched.ref_of(each): each.text for each in parents}  # only its own words are left
    rewritten |= {fetched.ref_of(m): text for m, text in plan.new_texts.items() if not m.from_bot}
    rewritten |= plan.fetched_edits
    changes: list[tuple[SourceFilter, str | None]] = [
        (which, None) for which in plan.fetched + [SourceFilter(refs)] * bool(refs)
    ]
    if rewritten and await fetched.sentences_from(conn, SourceFilter(rewritten)):  # seldom
        changes += [(SourceFilter([ref]), text) for ref, text in rewritten.items()]
    noted: dict[MessageId, list[tuple[set[bytes], str | None]]] = defaultdict(list)
    for which, text in changes:
        for reply_id, joined in (await fetched.sentences_from(conn, which)).items():
            hashes = {joined[at : at + HASH_BYTES] for at in range(0, len(joined), HASH_BYTES)}
            noted[reply_id].append((hashes, text))
    lost = {}
    for reply in await messages.get_many(conn, noted) if noted else ():
        own = [*sentences_in(reply.text), *sentences_in(reply.tool_results)]
        going = [s for s in own if any(_goes(conn.cipher, s, *each) for each in noted[reply.id])]
        if going and reaches(reply.room_id):
            lost[reply.id] = set(going)
            # They stand for the source's words, which later replies may have had from them.
            source = reply.id, reply.thread_id
            plan.erased_words.append(ErasedWords("\n".join(going), reply.room_id, source))
    await plan.cut_replies(conn, lost)


def _goes(cipher: Cipher, sentence: str, hashes: set[bytes], new_text: str | None) -> bool:
    if new_text is None:
        return _hash(cipher, sentence, "") in hashes
    taken = {word for word in keywords_in(sentence) if _hash(cipher, sentence, word) in hashes}
    return KeywordFinder().find(new_text, taken) != taken


def _hash(cipher: Cipher, sentence: str, word: str) -> bytes:
    """Hash a word together with its sentence, so that it cannot be guessed once that is gone."""
    return cipher.keyed_hash(f"{sentence}\n{word}", HASH_BYTES)
