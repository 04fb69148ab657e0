"""Change points: the number and places of cuts, the segments and the noise, all by length.

`readings` rewrites a series (logarithms, the `seasons` of its `periods`, correlated `columns`, a
`curve`), and `plan` gives each reading to a search. That in `running` has noise that runs on across
the cuts. That in `search` has independent segments, whose `families` combine the types in
`segments` and `noise`. Both offer the `Finalist` of `contract`; `finalists` picks one, and `pieces`
says what changed.
"""
