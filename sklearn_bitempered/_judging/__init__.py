"""From a raw table and its labels to out-of-fold probabilities, and from those to an audit."""
