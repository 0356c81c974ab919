"""Drawing, fitting and measuring ridge networks."""
