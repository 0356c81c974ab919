"""What callers pass in, checked and made exact."""
