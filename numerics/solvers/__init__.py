"""The root finders for a model's equations. They only propose roots: any proof is made by `numerics.proofs`.

The module `point` solves one point of the parameters to any digits, and `float_solver` and `grid` solve many points in
float64. All use the equations that `system` compiles, and three methods: `newton`, `relaxation` (a damped fixed-point
iteration) and `continuation` (following a root from easier parameters).
"""
