"""The serial link to the PLC."""
