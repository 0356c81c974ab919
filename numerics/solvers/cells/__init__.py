"""The search behind `verify`: for a proof that a claim holds on a box of parameters, or for a counterexample.

It cuts the box into *cells*, which are smaller boxes, and guesses the model's root on each. It only proposes:
`numerics.proofs` judges every cell. `search` runs the rounds, and `explorer` does the branch and bound.
"""
