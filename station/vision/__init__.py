"""Is this part good? Pixels in, findings out; no I/O."""
