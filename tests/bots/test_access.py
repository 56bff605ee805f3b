import pytest

from rapport_bots.access.control import AccessControl
from rapport_bots.access.policy import AccessList, Policy
from rapport_bots.platform.cards import Caller
from rapport_memory.db import access, rooms
from rapport_memory.refs import AccountRef, Platform, RoomRef, SpaceRef, ThreadRef

ANA = AccountRef(Platform.DISCORD, "", "ana")
SERVER = SpaceRef(Platform.DISCORD, "server")
CHANNEL = ThreadRef(RoomRef(SERVER, "general"), "general")
DM = ThreadRef(RoomRef.direct(ANA), "dm")


class OneServer:
    async def roles_in(self, space, account):
        return frozenset(["staff"]) if space == SERVER else None


def listed(**lists):
    return AccessList(**{name: frozenset([value]) for name, value in lists.items()})


async def admitted(db, policy):
    rules = AccessControl(db, policy, {Platform.DISCORD: OneServer()})
    return (
        await rules.admits(ANA, CHANNEL, frozenset(["staff"])),
        await rules.admits(ANA, DM, frozenset()),
    )


@pytest.mark.parametrize(
    ("policy", "in_channel", "in_dm"),
    [
        (Policy(), True, True),
        (Policy(direct_messages=False), True, False),
        (Policy(allowed=listed(spaces="server")), True, True),
        (Policy(allowed=listed(spaces="other")), False, False),
        (Policy(allowed=listed(channels="general")), True, True),
        (Policy(allowed=listed(channels="random")), False, False),
        (Policy(allowed=listed(roles="staff")), True, False),
        (Policy(allowed=listed(roles="board")), False, False),
        (Policy(allowed=listed(people="discord:ana")), True, True),
        (Policy(allowed=listed(people="ben", spaces="server")), False, False),
        (Policy(allowed=listed(roles="staff", spaces="server")), True, True),
        (Policy(allowed=listed(roles="board", spaces="server")), False, False),
        (Policy(allowed=listed(spaces="server"), blocked=listed(roles="staff")), False, False),
        (Policy(allowed=listed(channels="general"), blocked=listed(spaces="server")), False, False),
        (Policy(blocked=listed(spaces="server")), False, True),
        (Policy(blocked=listed(channels="general")), False, True),
        (Policy(blocked=listed(roles="staff")), False, True),
        (Policy(allowed=listed(people="ana"), blocked=listed(people="ana")), False, False),
    ],
)
async def test_lists_decide_who_is_heard(db, policy, in_channel, in_dm):
    async with db.connection() as conn:
        await rooms.ensure(conn, CHANNEL.room)
    assert await admitted(db, policy) == (in_channel, in_dm)


async def test_an_admins_block_also_closes_the_dm_that_their_space_opened(db, world):
    account = await world.account(ANA)
    async with db.connection() as conn:
        await access.set_blocked(conn, SERVER, account.id, True)
    assert await admitted(db, Policy()) == (False, True)
    assert await admitted(db, Policy(allowed=listed(spaces="server"))) == (False, False)


@pytest.mark.parametrize(
    ("policy", "fact", "note"),
    [
        (Policy(), True, True),
        (Policy(allowed=listed(spaces="server", channels="random")), True, True),
        (Policy(allowed=listed(channels="general")), True, True),
        (Policy(allowed=listed(spaces="other")), False, False),
        (Policy(allowed=listed(channels="elsewhere")), False, False),
        (Policy(allowed=listed(people="ben")), False, False),
        (Policy(allowed=listed(roles="board")), False, False),
        (Policy(blocked=listed(spaces="server")), True, False),
        (Policy(blocked=listed(people="ana")), False, False),
    ],
)
async def test_outsiders_cannot_store_things_by_command(db, policy, fact, note):
    rules = AccessControl(db, policy, {Platform.DISCORD: OneServer()})
    caller = Caller(ANA, "Ana", CHANNEL, is_admin=True)
    assert (await rules.may_add_fact(caller), await rules.may_add_note(caller)) == (fact, note)
