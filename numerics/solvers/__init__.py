"""The root finders for a model's equations. They only propose roots: any proof is made by `numerics.proofs`.

`point` solves one point of the parameters to any digits, and `batch` and `grid` solve many points in float64. Both
take their steps by `newton`, `relaxation` and `continuation`, on the compiled equations of `system`.
"""
