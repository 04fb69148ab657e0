"""Linear and logistic models, with the support and the penalty chosen by length."""
