"""Change points: the number and places of cuts, the segments and the noise, all by length."""
