"""The operator's and the maintenance pages."""
