"""The simulated line: rendered parts and a PLC."""
