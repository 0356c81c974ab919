"""Denoisers, the maps from a noisy input to an estimate: proxes and posterior means, and averages through them."""
