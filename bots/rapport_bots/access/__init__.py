"""Who is answered, where and how much.

`policy.py` holds the operator's choices. `control.py` applies the allow and block lists,
`limits.py` the rate limits, and `room_kinds.py` keeps up with who can read each room.
"""
