"""Representations of a target by ridge units that need only hold on the cube, so that any target has one."""
