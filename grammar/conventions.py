"""The rules of thumb that several methods share. A method that needs one takes it from here."""

FEWEST = 5
"""The smallest count that a test or an estimate may rest on: Cochran's rule for expected counts."""

ROWS_PER_PARAMETER = 10
"""The rows that a model needs for each number that it fits: the one-in-ten rule."""

FEW_ROWS = 30
"""A sentence whose figure rests on fewer rows says on how many. A share of so many is uncertain by
almost twenty points either way."""

SMALL_EFFECT = 0.1
"""The least correlation, or difference of two shares, that is worth reporting: Cohen's "small"."""

MOSTLY = 0.8
"""A group that has this share of its rows, or events, in another is taken to lie within it."""

NEARLY_AS_GOOD = 0.9
"""The simpler or milder of two answers is preferred if it achieves this share of what the other
does. Nearer to 1, noise would decide between them."""

SMALLEST_GROUP = 5
"""The fewest rows that anything published may speak of. It is the threshold that health statistics
commonly use for the cells of a table."""
