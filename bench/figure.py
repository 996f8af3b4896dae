"""One row of the table."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    name: str
    measured: float
    unit: str
    at_most: float | None = None

    @property
    def is_miss(self) -> bool:
        return self.at_most is not None and not self.measured <= self.at_most

    def cells(self) -> tuple[str, str, str, str]:
        target = "" if self.at_most is None else f"<= {self.at_most:g} {self.unit}"
        return self.name, f"{self.measured:.2f} {self.unit}", target, "MISS" if self.is_miss else ""
