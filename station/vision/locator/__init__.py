"""Where each component is: the SMAP tree search."""
