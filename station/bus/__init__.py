"""ZeroMQ messages and the control socket."""
