"""The implementations: ringq's interfaces, and its peers."""

import enum
from collections.abc import Mapping
from dataclasses import dataclass, field

from . import builds
from .rows import NETWORK, Row


class Role(enum.Enum):
    JUDGED = "judged"  # ringq, held to the targets
    BESIDE = "beside"  # ringq, only reported
    PEER = "peer"
    FLOOR = "floor"


@dataclass(frozen=True)
class Implementation:
    name: str
    summary: str
    role: Role
    build: builds.Recipe
    environment: Mapping[str, str] = field(default_factory=dict)
    native: bool = False
    only: tuple[Row, ...] = ()  # if any, the rows that it differs in

    def runs(self, row: Row) -> bool:
        if self.only:
            return row in self.only
        if self.role is Role.FLOOR:
            return row.has_floor
        if row.native_only:
            return self.native or self.name in row.peers
        return self.role is not Role.PEER or self.name in row.peers


IMPLEMENTATIONS = (
    Implementation("native", "ringq's own API",
                   Role.JUDGED, builds.in_tree("native"), native=True),
    Implementation("native_poll", "the same on the poll back end",
                   Role.BESIDE, builds.in_tree("native"),
                   {"RINGQ_BACKEND": "poll"}, native=True),
    Implementation("native_adopted", "the same with rq_adopt() on each socket",
                   Role.BESIDE, builds.in_tree("native"),
                   {"BENCH_ADOPT": "1"}, native=True, only=NETWORK),
    Implementation("ffrt_f", "ringq's FFRT C face, `_f` calls",
                   Role.JUDGED, builds.in_tree("ffrt_f")),
    Implementation("ffrt_header", "ringq's FFRT C face, function headers",
                   Role.BESIDE, builds.in_tree("ffrt_header")),
    Implementation("ffrt_cpp", "ringq's FFRT C++ face, lambdas of two words",
                   Role.BESIDE, builds.in_tree("ffrt_cpp")),
    Implementation("libdispatch", "from conda-forge; needs micromamba",
                   Role.PEER, builds.libdispatch),
    Implementation("glib", "GThreadPool",
                   Role.PEER, builds.thread_pool("glib", "glib-2.0",
                                                 "libglib2.0-dev")),
    Implementation("libuv", "uv_queue_work()",
                   Role.PEER, builds.thread_pool("libuv", "libuv",
                                                 "libuv1-dev")),
    Implementation("go", "goroutines and channels; needs micromamba",
                   Role.PEER, builds.go),
    Implementation("tokio", "its multi-thread runtime",
                   Role.PEER, builds.rust("tokio")),
    Implementation("rayon", "rayon::join()", Role.PEER, builds.rust("rayon")),
    Implementation("tbb", "oneTBB from conda-forge; needs micromamba",
                   Role.PEER, builds.tbb),
    Implementation("openmp", "GCC's OpenMP", Role.PEER, builds.openmp),
    Implementation("hand", "plain C: a thread pool, a timer wheel, an epoll loop",
                   Role.PEER, builds.in_tree("hand")),
    Implementation("hand_uring", "plain C on liburing, multishot where it can be",
                   Role.PEER, builds.in_tree("hand_uring")),
    *(Implementation(f"hand_{kind}", f"hand-made pools: {summary}", Role.PEER,
                     builds.in_tree("hand_pools"), {"BENCH_POOLS": kind})
      for kind, summary in (
        ("raised", "nice -15 if that is allowed, and 19"),
        ("idle", "background under SCHED_IDLE"),
        ("slice", "nice 0 with a 300 us slice, and 19"))),
    Implementation("python", "multiprocessing.Pool", Role.PEER, builds.python),
    Implementation("floor", "bare prototypes with none of ringq's features",
                   Role.FLOOR, builds.in_tree("floor")),
)
