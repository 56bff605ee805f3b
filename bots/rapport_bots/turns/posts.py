"""A reply's posts, recorded so that whoever takes the turn over completes the same ones.

Neither platform can make a post exactly once. So the intent is recorded first, and a post that
was intended but never recorded is looked for before it is made again.
"""

from rapport_bots.platform.client import PostId, ReplyRenderer
from rapport_bots.platform.footer import NO_FOOTER, Footer
from rapport_bots.turns.lease import Lease, LeaseLost
from rapport_bots.turns.preamble import Preamble
from rapport_memory.db import leases, turns
from rapport_memory.db.database import Database
from rapport_memory.db.turns import PendingTurn


class Posts:
    def __init__(
        self,
        db: Database,
        lease: Lease,
        turn: PendingTurn,
        renderer: ReplyRenderer,
        preamble: Preamble,
    ) -> None:
        self.ids = [PostId(post) for post in turn.posts]
        self._db, self._lease, self._turn_id, self._renderer = db, lease, turn.id, renderer
        self._intended = turn.intended
        self._drawn: dict[PostId, tuple[str, bool, Footer]] = {}
        self._preamble, self._above = preamble, ""

    def use_plain_text(self) -> bool:
        """Draw without formatting from now on, if the platform has such a choice."""
        self._drawn.clear()
        return self._renderer.use_plain_text()

    async def draw(self, markdown: str, *, final: bool, footer: Footer = NO_FOOTER) -> bool:
        """Make the posts read this, or return False if they take only a final text.

        It is safe to call again after any failure.
        """
        if self._preamble.pings and not final:
            return False
        if not self._drawn:
            self._above = self._preamble.now()
        parts = self._renderer.parts(markdown and self._above + markdown)
        if footer.status and not parts:
            parts = [""]
        for index, text in enumerate(parts):
            is_last = index == len(parts) - 1
            await self._draw_part(
                index, text, final or not is_last, footer if is_last else NO_FOOTER
            )
        if final:
            await self._adopt_unrecorded()
            while len(self.ids) > len(parts):
                self._lease.check()
                await self._renderer.delete(self.ids[-1])
                self.ids.pop()
                await self._record(len(self.ids))
        return True

    async def _draw_part(self, index: int, text: str, final: bool, footer: Footer) -> None:
        if index == len(self.ids):
            await self._adopt_unrecorded()
        if index == len(self.ids):
            await self._record(index + 1)
            self.ids.append(await self._renderer.post(index, text, final=final, footer=footer))
            await self._record(index + 1)
        elif self._drawn.pop(self.ids[index], None) != (text, final, footer):
            self._lease.check()
            await self._renderer.update(self.ids[index], text, final=final, footer=footer)
        self._drawn[self.ids[index]] = (text, final, footer)

    async def _adopt_unrecorded(self) -> None:
        if self._intended <= len(self.ids):
            return
        async with self._db.connection() as conn:
            last = await leases.last_post(conn, self._lease.thread_id)
        if post := await self._renderer.find(len(self.ids), PostId(last) if last else None):
            self.ids.append(post)
            await self._record(len(self.ids))

    async def _record(self, intended: int) -> None:
        self._intended = intended
        async with self._db.connection() as conn:
            posts = list(map(str, self.ids))
            if not await turns.set_posts(conn, self._turn_id, self._lease.holder, posts, intended):
                raise LeaseLost
        self._lease.check()
