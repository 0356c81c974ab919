"""Random models, each compared with itself written another way, and with finite fits. See docs/audit.md."""
