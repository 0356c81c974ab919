"""A model's result as a paper would state it: a theorem, and a proposition for each other phase."""
