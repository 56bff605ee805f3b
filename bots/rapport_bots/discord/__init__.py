"""The Discord adapter. It only translates, to and from the types in `rapport_bots.platform`.

Start at `listener` for what comes in: it translates the events of `gateway`, and hands slash
commands and buttons to `commands`. Start at `client` for what goes out: `renderer` posts replies,
and `cards` draws cards. A new permission goes in `invite`. `spec` is the registry entry, and
`checks` finds mistakes in the setup.
"""
