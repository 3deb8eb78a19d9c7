"""The running station: wiring, threads and processes."""
