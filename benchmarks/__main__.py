"""`python -m benchmarks [NAME...]` prints the tables of docs/benchmarks.md, each module in a process of its own."""

import subprocess
import sys

SPEED = (
    "resampling",
    "nearmiss",
    "neighbour_methods",
    "scale",
    "tables",
    "splitting",
    "copies",
    "words",
    "evaluation",
    "text",
    "training",
    "training_scale",
    "compact",
    "serving",
    "bundles",
    "http_serving",
    "prediction",
    "features",
)

if __name__ == "__main__":
    for name in sys.argv[1:] or SPEED:
        subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
