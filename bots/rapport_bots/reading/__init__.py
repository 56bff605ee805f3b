"""Reading a channel for one turn. None of what is read is stored.

Start at `tool`, the model's `read_channel`, and at `preceding`, the talk before a mention. `gate`
applies the audience rule to a channel, `fetch` reads a period in the time given, and `screen` takes
out the messages that no prompt may have. `stored` stands in for a platform in the terminal.
"""
