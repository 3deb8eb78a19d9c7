"""The files that users write: part definitions and station settings."""
