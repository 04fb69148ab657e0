"""The one reader of users' tables.

`files` turns bytes into a grid of cells (by way of `splitting` or `workbooks`), `layout`, `header`
and `totals` find the table in the grid, and `numbers` and `dates` read whole columns as `table`
asks for them. `columns`, `series` and `regressors` choose the columns that a command needs.
Where a file leaves doubt, an error names the one of the `options` that settles it.
"""
