"""What regressions and networks share: rows, columns, priors and training, on one scale."""
