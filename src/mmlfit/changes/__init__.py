"""Change points: the number and places of cuts, the segments and the noise, all by length.

`families` combines the types in `segments` and `noise`, which follow `contract`. `search` says
which families to try, `descent` finds each one's cuts, and `length` ranks the best.
"""
