"""When must we answer, and what if we can't? No I/O and no clock."""
