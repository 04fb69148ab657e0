"""Reading and saving files, and turning frames into numbers."""
