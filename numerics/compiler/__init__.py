"""From a formula to a program, in stages: lower, differentiate, estimate rounding, schedule, emit."""
