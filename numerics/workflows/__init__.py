"""The public functions. Each reads its arguments, and hands the work to a layer below."""
