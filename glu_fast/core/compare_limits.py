"""The data that `compare` takes. Other commands suggest it only within these limits."""

FEWEST_ROWS, MOST_LABELS = 50, 5000
