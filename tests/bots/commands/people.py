"""Someone who types commands and presses buttons."""

from rapport_bots.platform.cards import (
    MAX_ACTION_LENGTH,
    MAX_CARD_BUTTONS,
    MAX_ITEM_BUTTONS,
    MAX_ITEMS,
    Caller,
)
from rapport_memory.refs import AccountRef, RoomRef, SpaceRef, ThreadRef

ANA, BEN, ANA_ON_DISCORD = "slack:T:ana", "slack:T:ben", "discord:ana"


class Person:
    def __init__(self, commands, name, thread=None):
        account = AccountRef.parse(name)
        self.commands = commands
        self.caller = Caller(
            account, account.user, thread or ThreadRef(RoomRef.direct(account), "")
        )

    def at(self, room, channel="", key="", space=None):
        account = self.caller.account
        room = RoomRef(space or SpaceRef(account.platform, account.tenant), room)
        return Person(self.commands, str(account), ThreadRef(room, channel, key))

    async def types(self, text):
        return _fitting(await self.commands.run(self.caller, text))

    async def reads(self, text):
        return words_on(await self.types(text))

    async def presses(self, holder, label):
        [action] = [button.action for button in holder.buttons if button.label == label]
        return _fitting(await self.commands.press(self.caller, action))


def words_on(card):
    return "\n".join([card.text, *(f"{i.text} ({i.detail})" for i in card.items), card.footer])


def lines_on(card):
    return [item.text for item in card.items]


def _fitting(card):
    assert len(card.items) <= MAX_ITEMS
    assert len(card.buttons) <= MAX_CARD_BUTTONS
    assert all(len(item.buttons) <= MAX_ITEM_BUTTONS for item in card.items)
    for holder in (card, *card.items):
        assert all(len(button.action) <= MAX_ACTION_LENGTH for button in holder.buttons)
    return card
