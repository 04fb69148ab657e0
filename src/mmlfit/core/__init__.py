"""The ball solver, the score, the codes and the result types that every application shares."""
