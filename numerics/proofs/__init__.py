"""The checker: the tests that a number or a claim must pass to be called proved. Nothing here searches.

A claim is about a box of parameter values. A search elsewhere cuts the box into smaller boxes, called cells, and
proposes a root of the model's equations on each. The checker tests those proposals in ball arithmetic, which is Arb's
interval arithmetic. A bad proposal can leave a claim undecided, but cannot make a verdict wrong.

- `stored` and `claims` read the model and the claim, and `equations` simplifies the system.
- `krawczyk`, `offset_graph`, `enclosures` and `sites` enclose a root, and formulas in it, on one cell.
- `tubes` does that on a wide cell, with `taylor_models`, `taylor_backend` and the guesses of `predictions`.
- `missing` and `no_root` show that a formula, or a root, does not exist at a point.
- `outcomes` finds the phases that a cell may meet, and `methods` covers them all.
- `judge` decides the claim there, and `edges` helps it with a claim that is tight.
- `cells`, `branches`, `same_root` and `certificate` join the cells' findings into a verdict.
- `optimum` and `phase_line` join several claims, their `parts`, into a best value or a list of all boundaries.
- `state_evolution`, `winning_root` and `bayes_phases` show which root of a Bayes model wins.
- `reasons`, `statement` and `which_root` only write text for the user.
"""
