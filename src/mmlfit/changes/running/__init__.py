"""Steps, bends, coefficients and spreads that change while the noise runs on across each cut.

The mean is a state that a cut shifts by a normal amount, so `kalman` gives the exact likelihood of
given cuts and, in one pass back, what a further cut would gain at every row. On that, `noise` fits
the noise, `gains` weighs cuts and `moves` moves them. `descent` takes those in `turns`, `search`
chooses the families, `length` gives the message, and `reading` the segments that users see.
"""
