"""Proved enclosures of integrals that nest, and of means over Poisson counts.

`flattening` writes them as integrals of elementary functions of several variables, which `substitutions` makes smooth.
`window` cuts the range to a finite box and bounds the rest. `tiling` chooses how to divide that box, `product_rule`
integrates over each part by the `rules`, with a bound on the error, and `integrator` adds up the parts.
"""
