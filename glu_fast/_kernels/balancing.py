"""The rounds of ML-ROS, in each of which every minority label still in play copies one of its rows."""

import numpy as np

from .jit import kernel


@kernel
def copy_in_rounds(
    indptr: np.ndarray,
    indices: np.ndarray,
    counts: np.ndarray,
    bags: np.ndarray,
    starts: np.ndarray,
    playing: np.ndarray,
    mean_ratio: float,
    draws: np.ndarray,
) -> np.ndarray:
    """Rows to copy, one for each of `draws` in [0, 1) at most. Label l draws from `bags[starts[l]:starts[l + 1]]`.

    A label plays while the largest count, as of the start of the round, is over `mean_ratio` times its own. `counts`
    stays equal to the label counts with the copies included.
    """
    copies = np.empty(len(draws), np.int64)
    done, n_playing = 0, len(playing)
    while n_playing and done < len(draws):
        largest, staying = counts.max(), 0
        for label in playing[:n_playing]:
            if done < len(draws) and largest > mean_ratio * counts[label]:
                row = bags[starts[label] + int(draws[done] * (starts[label + 1] - starts[label]))]
                copies[done] = row
                done += 1
                for at in range(indptr[row], indptr[row + 1]):
                    counts[indices[at]] += 1
                playing[staying] = label
                staying += 1
        n_playing = staying
    return copies[:done]
