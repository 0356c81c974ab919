"""The exit statuses of the endings that are no answer. docs/commands.md lists them all."""

BAD_INPUT = 2
UNDECIDED = 3
INTERNAL_ERROR = 4
BY_SIGNAL = 128
"""A shell reports a signal as this plus its number."""
CLOSED_PIPE = 141
