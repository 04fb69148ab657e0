"""Which common distribution do these values follow? Families and normal mixtures, by length."""
