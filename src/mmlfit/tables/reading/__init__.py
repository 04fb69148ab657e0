"""The one reader of users' tables.

`files` turns the bytes from `sources` into a grid of cells (by way of `splitting` or `workbooks`;
`typed` files need none), `layout`, `header` and `totals` find the table in the grid, and `numbers`
and `dates` read whole columns as `table` asks for them. `columns`, `time_column` and `ids` choose
the columns that a command needs, and `series`, `wide` and `regressors` make a panel of them.
Where a file leaves doubt, an error names the one of the `options` that settles it.
"""
