"""Side-by-side measurements of glu-fast and its peers. `python -m benchmarks` runs them all."""
