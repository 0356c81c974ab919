"""Proxes and posterior means, of one number or of a block: their envelopes, and means through them."""
