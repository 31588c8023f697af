"""`python -m glu_fast`, the form that `torchrun -m` and `accelerate launch -m` take."""

from .cli import main

if __name__ == "__main__":
    main()
