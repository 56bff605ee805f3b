"""Every way to erase. Each takes who, where and a number to choose by."""

from datetime import timedelta

from rapport_memory.refs import Platform, RoomKind, RoomRef, ThreadRef
from tests.privacy.administering import admin_of, as_admin
from tests.privacy.controlling import listed_fact
from tests.privacy.stage import ACCOUNTS
from tests.privacy.talking import in_a_channel, newest
from tests.privacy.words import NOTES, Form, markers_of

RETENTION = timedelta(days=365)


class Erasures:
    def __init__(self, talk):
        self._talk, self._stage, self._ledger = talk, talk.stage, talk.ledger
        self._inbox, self._forgetter = talk.stage.bots.inbox, talk.stage.memory.forgetter

    async def forget_number(self, who, place, pick):
        number, gist = await listed_fact(self._stage, who, pick)
        if number:
            await self._forget(who, number)
            self._ledger.forget_fact(who, gist)

    async def forget_words(self, who, place, pick):
        ledger = self._ledger
        own = [words for words in ledger.of(Form.SAID, Form.FILE) if words.owner == who]
        # A fact that borrows a word would match it too, and be forgotten as a whole.
        borrowed = {m for w in ledger.held if w.owner in ledger.person(who) for m in w.borrowed}
        if not (marker := newest([m for w in own for m in sorted(w.markers - borrowed)], pick)):
            return
        await self._forget(who, marker)
        # The confirmation also lists the replies in their DM that hold the word, to go whole.
        in_dm = [w for w in ledger.of(Form.REPLY) if w.owner == who and w.room.is_direct]
        ledger.listed |= {reply.ref for reply in in_dm if marker in reply.markers}
        holders = [words for words in own if marker in words.markers]
        if any(fact.gist == marker for fact in ledger.of(Form.FACT)):
            ledger.forget_fact(who, marker)
        elif holders[0].form is Form.FILE:
            ledger.erase(lambda words: words in holders)
        else:
            ledger.erase_posts({words.post for words in holders})

    async def forget_thread(self, who, place, pick):
        where = self._talk.conversation(who, place)

        def is_stored_there(words):
            return words.owner == who and words.where == where and words.form is not Form.FETCHED

        if await self._forget(who, "thread", where.thread):
            self._ledger.exclude("thread", lambda post: post.author == who and post.where == where)
        self._ledger.erase_in(is_stored_there)

    async def forget_item(self, who, place, pick):
        if item := newest(self._ledger.of(Form.ITEM), pick):
            await self._forget(item.owner, min(item.markers))
            self._ledger.lose(item)

    async def forget_for_everyone(self, who, place, pick):
        """Have an admin take back a marker that was said anywhere, from where `who` is."""
        ledger, here = self._ledger, self._talk.channel(who, place)
        # A fact or a copy that has the word would go too, with more than that sentence.
        taken = markers_of(ledger.of(Form.COPY)) | {m for w in ledger.held for m in w.borrowed}
        unheard = (each for post in ledger.posts if not post.is_heard for each in post.sentences)
        said = markers_of([*ledger.of(Form.SAID, Form.FILE), *unheard])
        if not (marker := newest(sorted(said - taken), 2 * pick)):
            return
        admin, thread = admin_of(here.space), ThreadRef(here, here.key)
        quotable = ledger.for_quotes(admin, thread)
        card = await as_admin(self._stage, here, f"forget {marker}", quotable)
        await self._stage.press(admin, card.buttons[0], thread, as_admin=True)
        rooms = {room for room in ledger.channels if ledger.known_kind(room) is RoomKind.OPEN}
        rooms = {room for room in rooms if room.space == here.space}
        ledger.forget_for_everyone(marker, {*rooms, here, RoomRef(here.space, NOTES)})
        for post in ledger.posts:
            if marker in markers_of(post.sentences) and post.room.space == here.space:
                if post.room == here:
                    post.excluded_by.add(marker)
                elif not post.is_cut:  # that goes by its room's kind at the time of each fetch
                    post.is_withheld = True

    async def unfollow(self, who, place, pick):
        """Stop following a channel, and mostly agree to erase what was kept."""
        ledger, room = self._ledger, self._talk.channel(who, place)
        room = newest([each for each in ledger.channels if each in ledger.followed], pick) or room
        card = await as_admin(self._stage, room, "unfollow")
        ledger.followed.discard(room)
        if pick != 1:
            for erase in card.buttons[:1]:
                here = ThreadRef(room, room.key)
                await self._stage.press(admin_of(room.space), erase, here, as_admin=True)
            ledger.erase_talk(room)

    async def forget_all(self, who, place, pick):
        await self._forget(who, "all")
        self._ledger.erase_accounts(self._ledger.person(who))

    async def cancel(self, who, place, pick):
        """Someone else presses Forget, then its owner presses Cancel."""
        forget, cancel = (await self._stage.run(who, "forget all")).buttons
        await self._stage.press(newest([each for each in ACCOUNTS if each != who], pick), forget)
        await self._stage.press(who, cancel)

    async def edit(self, who, place, pick):
        if post := newest(self._on_platform(), pick):
            make = self._stage.sentences
            kept = [each for each in post.sentences[: place % 2] if each.subject]
            post.sentences = [*kept, make.about("city" if place % 3 else "hobby"), make.chatter()]
            await self._inbox.edited(post.ref, post.text)
            self._ledger.edit(post)

    async def delete(self, who, place, pick):
        """Delete one message, or a few in bulk."""
        posts = self._on_platform()
        going = {newest(posts, pick + more) for more in range(3 if place == 5 else 1)} - {None}
        for post in going:
            post.is_deleted = True
        await self._inbox.deleted([post.ref for post in going])
        self._ledger.delete(going)

    async def delete_file(self, who, place, pick):
        if post := newest([post for post in self._on_platform() if post.file], pick):
            await self._inbox.file_deleted(post.ref.key)
            going = markers_of(post.file)
            self._ledger.erase(lambda words: words.form is Form.FILE and words.markers & going)

    async def delete_reply(self, who, place, pick):
        if reply := newest(self._ledger.of(Form.REPLY), pick):
            await self._inbox.deleted([reply.ref])
            self._ledger.erase(lambda words: words is reply)

    async def delete_channel(self, who, place, pick):
        """Delete a channel, or on Discord one of its threads, and make a new one."""
        talk = self._talk
        thread = talk.conversation(who, in_a_channel(place)).thread
        room, is_thread = thread.room, who.platform is Platform.DISCORD and pick % 2

        def is_inside(said):
            return said.where.thread == thread if is_thread else said.where.thread.room == room

        await self._inbox.channel_deleted(room.space, thread.key if is_thread else room.key)
        self._ledger.erase_in(is_inside)
        for post in filter(is_inside, self._ledger.posts):
            post.is_deleted = True
        if is_thread:
            talk.deletions[room] += 1
        else:
            channels = self._ledger.channels
            channels[channels.index(room)] = talk.new_room(room.space, self._ledger.kinds[room])
            self._ledger.followed.discard(room)

    async def deactivate(self, who, place, pick):
        if await self._depart(who, returns=pick % 3 == 1):
            self._ledger.erase_accounts({who})

    async def remove_bot(self, who, place, pick):
        ledger, space = self._ledger, self._talk.channel(who, place).space
        if await self._depart(space, returns=pick % 3 == 1):
            ledger.erase_space(space)
            ledger.erase_accounts({each for each in ACCOUNTS if each.tenant == space.key})

    async def operator_erases(self, who, place, pick):
        await self._forgetter.erase_account(self._stage.accounts[who])
        self._ledger.erase_accounts({who})

    async def admin_erases(self, who, place, pick):
        ledger, space = self._ledger, self._talk.channel(who, place).space
        account = self._stage.accounts[who]
        await self._forgetter.erase_in_space(account, space, account)
        rooms = {room for room in ledger.kinds if room.space == space}
        ledger.erase_in(lambda words: words.owner == who and words.room in rooms)
        ledger.exclude("author", lambda post: post.author == who and post.room in rooms)
        ledger.votes -= {vote for vote in ledger.votes if vote[0] == who and vote[2] in rooms}
        ledger.shares = {share for share in ledger.shares if share[:2] != (who, space)}

    async def months_pass(self, who, place, pick):
        if posted := self._stage.step.posted:  # or the reply's age would depend on a race
            await posted.wait()
        await self._stage.tables.move_back(RETENTION * 0.6)
        self._stage.tally["rows expired"] += (await self._forgetter.expire(RETENTION)).messages
        stored = {(fact.place, fact.gist) for fact in await self._stage.tables.facts()}
        self._ledger.grow_older(lambda f: ((f.owner.user, f.room.key), f.gist) in stored)

    async def _forget(self, who, what, thread=None):
        if buttons := (await self._stage.run(who, f"forget {what}", thread)).buttons:
            await self._stage.press(who, buttons[0], thread)
        return bool(buttons)

    async def _depart(self, who, *, returns):
        await self._inbox.left(who)
        await self._forgetter.erase_departed(timedelta(days=7))
        if returns:
            await self._inbox.returned(who)
        await self._forgetter.erase_departed(timedelta(0))
        return not returns

    def _on_platform(self):
        return [post for post in self._ledger.posts if not post.is_deleted]
