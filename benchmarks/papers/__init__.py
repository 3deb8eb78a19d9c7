"""The experiments of the two papers that the vision engine is built on. docs/papers.md has the results."""
