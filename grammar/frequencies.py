"""How often something is so, in words that say no more than the counts do."""

from math import floor, log10
from typing import NamedTuple, Self

from fourfold.grammar.quantifiers import FourFold, Kind, Quantifier, decimal_text

MORE, LESS, ALIKE = "more often", "less often", "about as often"


class Sentence(NamedTuple):
    """A format without its full stop, and the phrases that fill it, which a page stresses."""

    form: str
    phrases: tuple[str, ...] = ()

    @classmethod
    def of(cls, text: str) -> Self:
        """One that is written already, and stresses nothing."""
        return cls("").then(text.removesuffix("."))

    def __str__(self) -> str:
        return f"{self.form}.".format(*self.phrases)

    def then(self, words: str) -> Self:
        """The sentence with further words at its end."""
        return self._replace(form=self.form + words.replace("{", "{{").replace("}", "}}"))

    def naming(self, phrase: str) -> Self:
        """The sentence with a further phrase at its end."""
        return self._replace(form=self.form + "{}", phrases=(*self.phrases, phrase))

    def with_figures(self, figures: str) -> Self:
        return self.then(f": {figures}") if figures else self


class RuleWords(NamedTuple):
    """The clauses of a rule. The ``subject`` is the attribute of a succedent that has just one."""

    antecedent: str
    succedent: str
    condition: str | None = None
    subject: str | None = None

    def saying(self, how: str = "") -> Sentence:
        """That the succedent is true ``how`` often where the antecedent is, or simply true."""
        start, phrases = "Where {}, ", [self.antecedent]
        if self.condition:
            start, phrases = "Given that {}: where {}, ", [self.condition, *phrases]
        value = self.succedent.removeprefix(f"{self.subject} is ")
        if how and self.subject and value != self.succedent:
            return Sentence(f"{start}{{}} is {how} {{}}", (*phrases, self.subject, value))
        return Sentence(
            start + f"it is {how} true that " * bool(how) + "{}", (*phrases, self.succedent)
        )

    def claim(self, quantifier: Quantifier | None) -> Sentence:
        """What the rule says wherever it holds under a quantifier, or under the default test."""
        if not quantifier or quantifier.negative:
            return self.saying(LESS if quantifier else MORE)
        if least := quantifier.threshold(Kind.CONFIDENCE):
            return self.saying().then(f" at least {decimal_text(100 * least)}% of the time")
        if (
            quantifier.kinds <= {Kind.BASE, Kind.SUPPORT, *_OF_DEPENDENCE}
            and quantifier.kinds & _OF_DEPENDENCE
        ):
            return self.saying(MORE)
        return self.saying().then(f", with {quantifier}")

    def counted(self, table: FourFold) -> Sentence:
        """What one table shows, whatever the rule was mined for."""
        return self.saying(how_often(table)).with_figures(shares(table))


_OF_DEPENDENCE = {Kind.ABOVE_AVERAGE, Kind.CHI_SQUARE, Kind.FISHER}


def percent(share: float | None, decimals: int = 0) -> str:
    """A share in percent: never 0% or 100% for one that is neither."""
    if share is None:
        return "–"
    least, text = 10.0 ** -(2 + decimals), f"{share:.{decimals}%}"
    if 0 < share < least / 2:
        return f"<{least:.{decimals}%}"
    return f">{1 - least:.{decimals}%}" if 1 - least / 2 <= share < 1 else text


def percents(*shares: float) -> list[str]:
    """Shares to be compared. They get a decimal where whole percents would blur a doubling."""
    is_fine = max(shares) < 0.05 or min(shares) > 0.95
    return [percent(x, int(is_fine and 0 < x < 1)) for x in shares]


def to_digits(value: float, size: float, digits: int) -> float:
    """A number that is rounded as finely as it takes to give so many digits of a size."""
    return round(float(value), digits - 1 - floor(log10(size))) + 0.0 if size > 0 else float(value)


def amount(value: float, unit: str | None = None) -> str:
    """A number that is rounded already, with its unit."""
    grouping = "," * (abs(value) >= 10_000)
    return f"{value:{grouping}.12g} {unit or ''}".rstrip().replace("-", "−", value < 0)


def _both_shares(table: FourFold) -> list[float]:
    a, b, c, d = table
    return [x / (x + y) for x, y in ((a, b), (c, d)) if x + y] if a + b else []


def shares(table: FourFold) -> str:
    """The succedent's share of the rows that meet the antecedent, against that of the others."""
    own = _both_shares(table)
    return " against ".join(percents(*own)) if own else ""


def how_often(table: FourFold) -> str:
    """How the first of those shares compares with the second. Without both it is empty."""
    if len(own := _both_shares(table)) < 2:
        return ""
    return ALIKE if len(set(percents(*own))) == 1 else MORE if own[0] > own[1] else LESS
