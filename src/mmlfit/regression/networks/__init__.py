"""Small tanh networks, with their size and weight decay chosen by length."""
