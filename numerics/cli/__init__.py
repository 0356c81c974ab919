"""The `derive` command: parse, call the public API, print."""
