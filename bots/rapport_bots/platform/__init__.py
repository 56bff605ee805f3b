"""The interface between the bot and any platform. Nothing here belongs to one platform.

Start at `events` for what an adapter reports, and at `client` for what it must be able to do.
`backlog` is how it shows what was missed, and `pages` a period of a channel. `cards` has slash
commands and their answers, `errors` the two ways a call can fail, and `findings` the results of a
setup check. `adapter` and `traits` define an entry of `rapport_bots.registry`.
"""
