"""One row of the table."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    name: str
    measured: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None

    @property
    def is_miss(self) -> bool:
        is_high = self.at_most is not None and not self.measured <= self.at_most
        return is_high or (self.at_least is not None and not self.measured >= self.at_least)

    def row(self) -> str:
        bounds = {"<=": self.at_most, ">=": self.at_least}
        target = " ".join(f"{sign} {bound:g} {self.unit}" for sign, bound in bounds.items() if bound is not None)
        return f"{self.name:<62}{self.measured:>10.2f} {self.unit:<5}{target:<14}{'MISS' * self.is_miss}".rstrip()


class Unmeasurable(Exception):
    """This machine lacks something that the rest of a benchmark needs."""
