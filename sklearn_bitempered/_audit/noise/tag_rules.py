"""Find the rules that the given tags obey, such as "one of these four" or "no other tag".

Errors obey such a rule too, so tags that are bound by one would vouch for each other's errors.
"""

import numpy as np

# A rule may be broken by this share of the rows that would break it by chance,
MAX_BREACHES = 0.1
# and those must be at least this many.
MIN_CHANCE_BREACHES = 8


def mark_bound_pairs(tags: np.ndarray, paired: np.ndarray) -> np.ndarray:
    """Return where one tag implies or excludes another, as a mask of shape (n_paired, n_tags).

    `tags` is a mask of shape (n_rows, n_tags), and `paired` are positions of some of them.
    """
    n_rows = len(tags)
    sizes = tags.sum(axis=0)
    own = sizes[paired, None]
    both = tags[:, paired].T.astype(np.float32) @ tags
    # Each cell of the two-by-two table, with the sizes of its row and its column.
    cells = [
        (both, own, sizes),
        (own - both, own, n_rows - sizes),
        (sizes - both, n_rows - own, sizes),
        (n_rows - own - sizes + both, n_rows - own, n_rows - sizes),
    ]
    return np.any([_is_rule(count, a * b / n_rows) for count, a, b in cells], axis=0)


def mark_derived(tags: np.ndarray, paired: np.ndarray) -> np.ndarray:
    """Return a mask of shape (n_tags,): those among `paired` that follow from the others."""
    common = tags[:, paired]
    centred = common - common.mean(axis=0)
    # Each tag's least-squares fit to the others comes from one inverse.
    inverse = np.linalg.inv(centred.T @ centred + np.eye(len(paired)))
    fitted = centred - centred @ inverse / inverse.diagonal()
    sizes = common.sum(axis=0)
    ties = np.random.default_rng(0).uniform(0, 1e-6, (len(tags), 1))  # the rows may be sorted
    ranked = np.take_along_axis(common, np.argsort(ties - fitted, axis=0), 0)
    n_misplaced = (ranked & (np.arange(len(tags))[:, None] >= sizes)).sum(axis=0)
    is_derived = np.zeros(tags.shape[1], bool)
    is_derived[paired] = _is_rule(n_misplaced, sizes * (1 - sizes / len(tags)))
    return is_derived


def _is_rule(n_breaches: np.ndarray, by_chance: np.ndarray) -> np.ndarray:
    return (n_breaches <= MAX_BREACHES * by_chance) & (by_chance >= MIN_CHANCE_BREACHES)
