"""Representations that hold on the cube alone, for any target."""
