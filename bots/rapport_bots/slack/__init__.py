"""The Slack adapter. It only translates, to and from the types in `rapport_bots.platform`.

Start at `listener` for what comes in: it hands events to `events`, and slash commands and buttons
to `commands`. Start at `client` for what goes out: `renderer` posts replies, and `blocks` draws
cards. A new event or scope also goes in `manifest`. `spec` is the registry entry, and `checks`
finds mistakes in the setup.
"""
