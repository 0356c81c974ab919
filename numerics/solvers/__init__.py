"""Newton, continuation and precision doubling."""
