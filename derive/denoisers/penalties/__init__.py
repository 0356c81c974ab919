"""Penalties that bring their own prox. Each file here holds one `ExplicitProx`, and its name is that penalty's kind."""
