"""Whether each component looks right: the PCA checks."""
