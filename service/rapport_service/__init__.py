"""The running program. Only this package reads the settings.

Start at `cli`, which hands each command to a module of `commands`. `settings` lists every setting,
and `wiring` builds the product from them. `rapport serve` runs a `server`: the platforms'
listeners, the `worker` that takes jobs from the `queue`, the `clock` that queues periodic ones,
and the HTTP routes in `web`. `checks` finds mistakes in the setup, and `embedded` runs a database
and a model where none is configured. `memory_server` is what `rapport mcp` serves.
"""
