"""Ways to run a graph: compiled by Numba, by each part's own Python, or a mix of the two."""
