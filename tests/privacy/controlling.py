"""The `/memory` commands that erase nothing. Each takes who, where and a number to choose by."""

import re

from tests.privacy.markers import gist_of, markers_in
from tests.privacy.platforms import dm_of
from tests.privacy.stage import ACCOUNTS, GUEST
from tests.privacy.talking import newest
from tests.privacy.words import Conversation, Form, Post, markers_of


async def listed_fact(stage, who, pick):
    """Choose a fact as a person does, from `/memory show`: its number, and its marker."""
    listed = (await stage.run(who, "show")).items
    if item := newest([each for each in listed[::-1] if re.match(r"\d+\.", each.text)], pick):
        return item.text.partition(".")[0], gist_of(item.text)
    return None, None


class Controls:
    def __init__(self, talk):
        self._talk, self._stage, self._ledger = talk, talk.stage, talk.ledger

    async def look(self, who, place, pick):
        anyones = newest(sorted(markers_of(self._stage.sentences.made)), pick)
        number, _ = await listed_fact(self._stage, who, pick)
        for command in ("show 2", "show parcel", f"show {anyones}", f"why {number}", "reminders"):
            await self._run(who, place, command)
        here = self._talk.conversation(who, place).thread
        await self._stage.run(who, "why", here, also=self._ledger.for_quotes(who, here))
        given = self._ledger.instructions(who, here.room, is_command=True)
        await self._stage.run(who, "instructions", here, also=given)
        await self._talk.command_in_a_message(who, place, "show collect")

    async def export(self, who, place, pick):
        await self._run(who, place, "export")

    async def remember(self, who, place, pick):
        await self._dictate(who, place, "remember", "city" if pick % 2 else "hobby")

    async def correct(self, who, place, pick):
        number, gist = await listed_fact(self._stage, who, pick)
        of_team = markers_of(fact for fact in self._ledger.of(Form.FACT) if fact.is_team)
        if number and gist not in of_team:
            is_city = any(fact.is_city and fact.gist == gist for fact in self._ledger.held)
            await self._dictate(who, place, f"edit {number}", "city" if is_city else "hobby")

    async def pin(self, who, place, pick):
        number, gist = await listed_fact(self._stage, who, pick)
        if number:
            await self._run(who, place, f"pin {number}")
            stored = await self._stage.checks.note_learning()
            pinned = {fact.gist for fact in stored if fact.is_pinned}
            self._stage.checks.expect_none({gist} - pinned, "Pinning has missed")

    async def unpin(self, who, place, pick):
        number, _ = await listed_fact(self._stage, who, pick)
        await self._run(who, place, f"unpin {number}")

    async def pause(self, who, place, pick):
        await self._run(who, place, "pause")
        self._ledger.paused.add(who)

    async def resume(self, who, place, pick):
        for account in list(self._ledger.paused):
            await self._run(account, place, "resume")
        self._ledger.paused.clear()

    async def new(self, who, place, pick):
        await self._stage.run(who, "new")
        self._talk.sessions[dm_of(who)] += 1

    async def share(self, who, place, pick):
        number, gist = await listed_fact(self._stage, who, pick)
        if (await self._run(who, place, f"share {number}")).items:
            self._ledger.shares.add((who, self._space(who, place), gist))

    async def share_profile(self, who, place, pick):
        for gist in markers_in(repr(await self._run(who, place, "share profile"))):
            self._ledger.shares.add((who, self._space(who, place), gist))

    async def share_all(self, who, place, pick):
        if buttons := (await self._run(who, place, "share all")).buttons:
            await self._stage.press(who, buttons[0])
            self._ledger.shares.add((who, self._space(who, place), None))

    async def share_as_offered(self, who, place, pick):
        offers = [(post, card) for post, card in self._stage.offers if len(card.buttons) == 2]
        if offer := newest(offers, pick):
            post, card = offer
            thread = post.where.thread
            shared = await self._stage.press(post.author, card.buttons[1], thread)
            for gist in markers_in(repr(shared)):
                self._ledger.shares.add((post.author, thread.room.space, gist))

    async def unshare(self, who, place, pick):
        number, gist = await listed_fact(self._stage, who, pick) if pick % 2 else ("all", None)
        if number:
            await self._run(who, place, f"unshare {number}")
            here = self._space(who, place)
            self._ledger.shares -= {
                (whom, space, shared)
                for whom, space, shared in self._ledger.shares
                if whom == who and (space == here or not here.key) and gist in (None, shared)
            }

    async def link(self, who, place, pick):
        if who == GUEST:
            return
        [other] = [each for each in ACCOUNTS if each != who and each.user[:3] == who.user[:3]]
        if code := re.search(r"link (\w+-\w+)", (await self._run(who, place, "link")).text):
            card = await self._stage.run(other, f"link {code[1]}")
            if card.text.startswith("Linked"):
                self._ledger.links |= {who: other, other: who}

    async def unlink(self, who, place, pick):
        await self._run(who, place, "unlink")
        self._ledger.unlink(who)

    async def _dictate(self, who, place, command, subject):
        sentence = self._stage.sentences.about(subject)
        if who not in self._ledger.paused:
            notes = Conversation.apart(dm_of(who).room, "dictated")
            self._ledger.hear(Post(who, notes, None, [sentence]))
        await self._run(who, place, f"{command} {sentence.text}")

    def _space(self, who, place):
        return self._talk.conversation(who, place).thread.room.space

    async def _run(self, who, place, text):
        return await self._stage.run(who, text, self._talk.conversation(who, place).thread)
