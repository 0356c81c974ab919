"""Barron norms and masses as numbers, and a network's units as random draws, from a target's Fourier measure."""
