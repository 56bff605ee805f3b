"""The terminal adapter, behind `rapport chat`.

Start at `chat`, which takes a typed line through the same inbox and turns as any platform's
message. `client` stands in for a platform's API, and `renderer` prints answers and cards.
"""
