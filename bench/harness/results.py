"""What was measured, and the comparisons that follow from it."""

import statistics
from dataclasses import dataclass, field

from .implementations import Implementation, Role
from .rows import Row

REFERENCE_PEER = "libdispatch"


@dataclass(frozen=True)
class Sample:
    figure: float
    unit: str
    details: dict[str, float]  # such as the other percentiles
    items: int | None = None  # how many tasks, or the like, the run was of
    distribution: tuple[float, ...] = ()  # what a percentile was taken from


@dataclass
class Series:
    """The runs of one implementation on one row. A failure or a skip ends them."""

    implementation: Implementation
    samples: list[Sample] = field(default_factory=list)
    failure: str | None = None
    skipped: str | None = None  # what the machine lacks

    @property
    def has_ended(self) -> bool:
        return bool(self.failure or self.skipped)

    @property
    def figures(self) -> list[float]:
        return [sample.figure for sample in self.samples]

    @property
    def median(self) -> float | None:
        return None if self.has_ended else statistics.median(self.figures)

    @property
    def details(self) -> dict[str, float]:
        """The median of each of the driver's other figures."""
        names = {} if self.has_ended else self.samples[0].details
        return {name: statistics.median(s.details[name] for s in self.samples)
                for name in names}


@dataclass(frozen=True)
class Comparison:
    """Ratios are the peer's median over this one's: above 1 is a win."""

    to_reference: float | None
    to_best_peer: float | None
    times_floor: float | None  # this one's median over the floor's
    target_met: bool | None  # None where it does not apply or is unknown


@dataclass
class RowResult:
    row: Row
    series: list[Series]

    @property
    def unit(self) -> str:
        return next((s.samples[0].unit for s in self.series if s.samples), "")

    @property
    def peers(self) -> dict[str, float]:
        return {s.implementation.name: s.median for s in self.series
                if s.implementation.role is Role.PEER and s.median is not None}

    @property
    def floor(self) -> float | None:
        return next((s.median for s in self.series
                     if s.implementation.role is Role.FLOOR), None)

    @property
    def limit(self) -> float | None:
        return self.row.target.limit(self.peers)

    def of(self, implementation: str) -> Series | None:
        return next((s for s in self.series
                     if s.implementation.name == implementation), None)

    def compare(self, series: Series) -> Comparison:
        def ratio(peer: float | None) -> float | None:
            if peer is None or series.median is None or min(peer, series.median) <= 0:
                return None  # a percentage lost can be negative
            return peer / series.median

        return Comparison(ratio(self.peers.get(REFERENCE_PEER)),
                          ratio(min(self.peers.values(), default=None)),
                          series.median / self.floor
                          if series.median and self.floor else None,
                          self._meets_target(series))

    def _meets_target(self, series: Series) -> bool | None:
        if (series.implementation.role is not Role.JUDGED
                or series.median is None or self.limit is None):
            return None
        if series.median > self.limit:
            return False
        # A peer that did not run might have set a lower limit.
        rivals = self.row.target.rivals(self.row.peers)
        return True if rivals <= self.peers.keys() else None


@dataclass(frozen=True)
class Setting:
    """What is needed to repeat a measurement."""

    command: str
    time: str
    commit: str | None
    machine: dict[str, object]
    runs: int
    scale: float
    environment: dict[str, str]
    versions: dict[str, str]
    skipped: dict[str, str]  # the reason for each peer

    @property
    def hardware(self) -> str:
        return "{cpu}, {usable_cpus} CPUs, Linux {kernel}".format(**self.machine)


@dataclass(frozen=True)
class Results:
    setting: Setting
    rows: list[RowResult]
