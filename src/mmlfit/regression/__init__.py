"""Linear and logistic regression, with the support and the penalty chosen by length."""
