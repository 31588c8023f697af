"""A synthetic review corpus, for trying glu-fast without a download."""

import numpy as np
import pyarrow as pa

# Each aspect: the share of reviews that mention it, and what they mention, from common to rare.
_ASPECTS = {
    "view": (0.50, "view sunset scenery panorama horizon lookout landscape skyline sunrise viewpoint cliff valley"),
    "price": (0.28, "ticket price fee charge fare cost discount bill deposit surcharge rate toll"),
    "food": (0.18, "food coffee menu lunch noodles satay snack dinner stall juice soup breakfast"),
    "access": (0.10, "road route drive bus junction signpost lane shuttle detour bridge trail ferry"),
    "facility": (0.06, "toilet parking bench shelter locker shower bin ramp wifi gazebo fence lighting"),
    "service": (0.03, "staff guide cashier guard welcome attendant waiter driver manager porter host steward"),
    "weather": (0.015, "rain heat fog wind breeze drizzle storm humidity cloud mist chill sunshine"),
    "family": (0.008, "playground kids toddler stroller grandparents swing slide baby picnic cousins pram nursery"),
}
_OPINIONS = ("great", "fine", "poor", "lovely", "awful", "as expected", "a surprise", "better than last year")
_ASIDES = ("We came on a Sunday.", "Would visit again.", "Our second time here.", "Stayed two hours.", "Go early.")
_STRAY = 0.2  # the share of reviews with a passing mention that earns no label


def make_reviews(n_rows: int = 20_000, *, random_state: int = 0) -> pa.Table:
    """Generate reviews of tourist sites: a `text` column, and a 0/1 column for each of eight imbalanced aspects.

    >>> make_reviews(5).column_names[:3]
    ['text', 'view', 'price']
    """
    rng = np.random.default_rng(random_state)
    shares = np.array([share for share, _ in _ASPECTS.values()])
    things = np.array([words.split() for _, words in _ASPECTS.values()])
    y = rng.random((n_rows, len(shares))) < shares
    bare = np.flatnonzero(~y.any(axis=1))
    y[bare, rng.choice(len(shares), len(bare), p=shares / shares.sum())] = True
    mentions = y | (rng.random(y.shape) < _STRAY * shares / shares.sum())
    rows, aspects = np.nonzero(mentions)
    commonness = 1 / np.arange(1, things.shape[1] + 1)
    chosen = things[aspects, rng.choice(things.shape[1], len(rows), p=commonness / commonness.sum())]
    sentences = [[aside] for aside in rng.choice(_ASIDES, n_rows).tolist()]
    for row, thing, opinion in zip(rows, chosen, rng.choice(_OPINIONS, len(rows)), strict=True):
        sentences[row].insert(-1, f"The {thing} was {opinion}.")
    texts = [
        f"{' '.join(review)} Site {site}."
        for review, site in zip(sentences, rng.integers(10, 200, n_rows), strict=True)
    ]
    return pa.table({"text": texts, **dict(zip(_ASPECTS, y.T.astype(np.int8), strict=True))})
