"""Frozen types that the rest share."""
