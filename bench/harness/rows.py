"""The rows: what each measures, who runs it, and ringq's target."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Protocol


class Target(Protocol):
    def limit(self, peers: Mapping[str, float]) -> float | None:
        """The highest figure that meets it, given the peers' medians."""

    def rivals(self, peers: frozenset[str]) -> frozenset[str]:
        """Those of the row's peers that the limit depends on."""


@dataclass(frozen=True)
class Beat:
    """Be `factor` times better than `peer`, or than the best peer."""

    factor: float
    peer: str | None = None

    def limit(self, peers: Mapping[str, float]) -> float | None:
        figures = [figure for name, figure in peers.items()
                   if self.peer in (None, name)]
        return min(figures) / self.factor if figures else None

    def rivals(self, peers: frozenset[str]) -> frozenset[str]:
        return frozenset({self.peer}) if self.peer else peers

    def __str__(self) -> str:
        return f"{self.factor:g}x {self.peer or 'best peer'}"


class NearHand:
    """Be within 15% of the best hand-written code."""

    def limit(self, peers: Mapping[str, float]) -> float | None:
        figures = [peers[name] for name in self.rivals(frozenset(peers))]
        return min(figures) * 1.15 if figures else None

    def rivals(self, peers: frozenset[str]) -> frozenset[str]:
        return frozenset(name for name in peers if name.startswith("hand"))

    def __str__(self) -> str:
        return "within 15% of hand"


@dataclass(frozen=True)
class AtMost:
    figure: float

    def limit(self, peers: Mapping[str, float]) -> float | None:
        return self.figure

    def rivals(self, peers: frozenset[str]) -> frozenset[str]:
        return frozenset()

    def __str__(self) -> str:
        return f"at most {self.figure:g}"


@dataclass(frozen=True)
class Both:
    first: Target
    second: Target

    def limit(self, peers: Mapping[str, float]) -> float | None:
        limits = (self.first.limit(peers), self.second.limit(peers))
        return min((each for each in limits if each is not None), default=None)

    def rivals(self, peers: frozenset[str]) -> frozenset[str]:
        return self.first.rivals(peers) | self.second.rivals(peers)

    def __str__(self) -> str:
        return f"{self.first} and {self.second}"


class OnlyReported:
    def limit(self, peers: Mapping[str, float]) -> float | None:
        return None

    def rivals(self, peers: frozenset[str]) -> frozenset[str]:
        return frozenset()

    def __str__(self) -> str:
        return "none"


NO_TARGET = OnlyReported()


@dataclass(frozen=True)
class Row:
    """Lower is better in every row. Sizes and units are the drivers'."""

    name: str
    summary: str
    peers: frozenset[str]
    target: Target
    native_only: bool = False  # it needs calls that the FFRT face lacks
    detailed: bool = False  # the table shows the driver's other figures too
    has_floor: bool = False
    environment: Mapping[str, str] = field(default_factory=dict)
    variant_of: str | None = None

    @property
    def workload(self) -> str:
        """What the drivers call it."""
        return self.variant_of or self.name


def with_unprivileged(row: Row) -> tuple[Row, Row]:
    """The row as whoever runs the harness, and as an ordinary user."""
    return row, replace(
        row, name=f"{row.name}_user", summary="the same, unprivileged",
        variant_of=row.name,
        environment={**row.environment, "BENCH_UNPRIVILEGED": "1"})


NO_PEERS: frozenset[str] = frozenset()
DISPATCH = frozenset({"libdispatch"})
HAND_MADE = frozenset({"hand_raised", "hand_idle", "hand_slice"})
THREAD_POOLS = frozenset({"glib", "libuv"})
DISPATCH_AND_GO = DISPATCH | {"go"}
TBB_AND_OPENMP = frozenset({"tbb", "openmp"})

# Where all spend their time in the same kernel, 5% is noise.
MATCH = Beat(0.95)

HAND = NearHand()


def server_row(name: str, summary: str, peers: str, target: Target,
               has_floor: bool = False) -> Row:
    return Row(name, summary, frozenset(peers.split()), target,
               native_only=True, detailed=True, has_floor=has_floor)


SERVER_PEERS = "go tokio hand hand_uring"

NETWORK = (
    server_row("netmix", "2,000 requests a second; one in 20 costs 1 ms",
               SERVER_PEERS, Beat(4, "tokio")),
    server_row("churn", "accept, one echo, close", SERVER_PEERS, HAND),
    server_row("sparse", "32 of 10,000 connections active, with idle timeouts",
               SERVER_PEERS, HAND),
    server_row("piped", "256 connections, 16 messages of 64 bytes at a time",
               SERVER_PEERS, HAND),
    server_row("stream", "echoes of 64 KiB on 8 connections", SERVER_PEERS, HAND),
    server_row("echo_1", "echoes of 64 bytes on one connection",
               SERVER_PEERS, NO_TARGET),
    server_row("idle", "memory per idle connection, with a fiber each",
               "go tokio", Beat(1, "go")),
    server_row("idle_source", "the same with a source each",
               "tokio hand", Beat(8, "tokio")),
)

SERVERS = (
    *(server_row(f"rate_{rate}k", f"empty tasks at a steady {rate},000 a second",
                 "go tokio hand", HAND) for rate in (5, 20, 100)),
    server_row("timers_5k", "periodic timers, 1 ms of leeway, 5,000 calls a second",
               "go tokio hand", HAND),
    server_row("timers_100k", "the same at 100,000", "go tokio hand",
               Beat(2, "tokio")),
    server_row("blocking", "blocking calls of 1 ms at concurrency 32", "hand", HAND),
    server_row("hogs", "a request each ms, beside 20 ms tasks on every CPU",
               "go tokio hand", HAND),
    *NETWORK,
    server_row("cached", "64 fibers read scattered cached blocks of 4 KiB",
               "go hand", HAND),
    server_row("direct", "the same with O_DIRECT", "go hand_uring", HAND),
    server_row("actors", "1,000 serial queues pass allocated letters",
               "go tokio", Beat(2, "tokio")),
    server_row("pipeline", "three bounded stages; `hand` is the work alone",
               "go tokio hand", HAND),
    server_row("rpc", "256 fibers ask 4 actors, each time with a timeout",
               "go tokio", Beat(2, "tokio")),
    server_row("yield", "1,000 fibers yield", "go tokio", Beat(2, "tokio")),
    server_row("parked", "50,000 new fibers wait at once", "go tokio", Beat(1, "go"),
               has_floor=True),
    server_row("skynet", "a tree of tasks, ten to a parent, adds up its leaves",
               "go rayon", Beat(1, "rayon")),
    server_row("queens", "ten queens, with a task for each placement",
               "go rayon", Beat(1, "rayon"), has_floor=True),
)

FIRST = (
    Row("serial", "one thread posts tiny tasks to a serial queue",
        DISPATCH_AND_GO, Beat(2)),
    Row("producers", "four threads post to one serial queue",
        DISPATCH_AND_GO, Beat(2)),
    Row("many_queues", "one thread posts to 1,000 serial queues",
        DISPATCH_AND_GO, Beat(1.5), has_floor=True),
    Row("concurrent", "one thread posts to a queue of concurrency 2",
        DISPATCH_AND_GO, Beat(2)),
    Row("hops", "each task posts the next to another of 100 queues",
        DISPATCH_AND_GO, Beat(2)),
    Row("round_trip", "submit one task and wait for it, repeatedly",
        DISPATCH, Beat(20, "libdispatch")),
    Row("idle_wake", "submit to start, one task each millisecond",
        DISPATCH, Beat(1), has_floor=True),
    Row("trickle_cpu", "process CPU time, one task each millisecond",
        DISPATCH, Beat(1), has_floor=True),
    Row("late_sparse", "lateness of delays, 500 a second",
        DISPATCH, Beat(1.5)),
    Row("late_dense", "lateness of delays, 100,000 a second",
        DISPATCH, Beat(1)),
    Row("cancel", "arm timeouts, then cancel them in scattered order",
        DISPATCH_AND_GO, Beat(1), has_floor=True),
    Row("task_bytes", "memory per waiting task without a handle",
        DISPATCH, Beat(2)),
    Row("queue_bytes", "memory per idle queue that has run a task",
        DISPATCH, AtMost(512)),
    *with_unprivileged(Row(
        "urgent", "delay of 200 us requests beside 8 background tasks",
        DISPATCH | HAND_MADE, Both(Beat(50, "libdispatch"), MATCH),
        detailed=True)),
    *with_unprivileged(Row(
        "urgent_tail", "the same at p99.9", HAND_MADE, MATCH, detailed=True)),
    *with_unprivileged(Row(
        "inversion", "requests that share a lock and a disk with background work",
        frozenset({"hand_raised"}), Beat(10), native_only=True, detailed=True)),
    *with_unprivileged(Row(
        "urgent_flood", "beside a flood of tiny tasks, delays and handles",
        DISPATCH, NO_TARGET, detailed=True)),
    *with_unprivileged(Row(
        "urgent_default", "beside 8 tasks of the default class",
        DISPATCH, NO_TARGET, detailed=True)),
    *with_unprivileged(Row(
        "urgent_cost", "background throughput lost beyond the requests' work",
        DISPATCH, AtMost(5))),
    *with_unprivileged(Row(
        "shares", "classes' shares of one CPU against their nice values",
        NO_PEERS, AtMost(10), native_only=True, detailed=True,
        environment={"RINGQ_CGROUP": "off"})),
    Row("shares_cgroup", "the same against their cgroup weights",
        NO_PEERS, AtMost(10), native_only=True, detailed=True,
        environment={"RINGQ_CGROUP": "on"}),
    Row("tenants_2", "two child queues' CPU time against their weights",
        NO_PEERS, AtMost(10), native_only=True, detailed=True),
    Row("tenants_1000", "the same for the worst of 1,000",
        NO_PEERS, AtMost(10), native_only=True, detailed=True),
    Row("quiet_tenant", "a child's wait beside 100 that flood",
        NO_PEERS, NO_TARGET, native_only=True, detailed=True),
    Row("child_serial", "the row `serial`, in a child queue",
        NO_PEERS, NO_TARGET, native_only=True),
    *(Row(name, summary, TBB_AND_OPENMP, target)
      for name, summary, target in (
        ("fork_join", "recursive Fibonacci, a task per call", Beat(2)),
        ("wavefront", "a 300 x 300 grid of data dependences", Beat(2)),
        ("cholesky_coarse", "Cholesky of order 1536 in tiles of 96", MATCH),
        ("cholesky_fine", "Cholesky of order 1152 in tiles of 12", Beat(1)),
        ("sort_coarse", "merge sort of 2 million, tasks of 16,384", MATCH),
        ("sort_fine", "the same with tasks of 64", Beat(1)))),
    Row("parallel_for", "short loops over 20,000 numbers",
        TBB_AND_OPENMP, Beat(1), native_only=True, has_floor=True),
    Row("ping_pong", "two fibers take turns on a mutex and a condition",
        frozenset({"go"}), Beat(1.5), has_floor=True),
    Row("sleepers", "10,000 fibers each sleep 10 ms ten times",
        frozenset({"go"}), Beat(1), has_floor=True),
    Row("jobs", "three-step jobs with UUIDs, each looked up once",
        frozenset({"go"}), Beat(2), native_only=True),
    Row("batch_user", "tiny units with their results collected, unprivileged",
        THREAD_POOLS, Beat(2), native_only=True, variant_of="batch",
        environment={"BENCH_UNPRIVILEGED": "1"}),
    Row("batch", "the same as whoever runs this; root pays for its identity",
        THREAD_POOLS, NO_TARGET, native_only=True, has_floor=True),
    *with_unprivileged(Row(
        "batch_scaling", "10 us units on all CPUs, short of linear from one",
        NO_PEERS, AtMost(5), native_only=True, detailed=True)),
    Row("isolated", "tiny units in worker processes, each sent by itself",
        frozenset({"python"}), Beat(2), native_only=True),
    Row("isolated_round_trip", "the same, each added when the last is collected",
        frozenset({"python"}), Beat(2), native_only=True),
    Row("isolated_scaling", "1 ms isolated units on all CPUs, short of linear from one",
        NO_PEERS, AtMost(5), native_only=True, detailed=True),
    Row("blocked", "16 tasks sleep 100 ms each, at concurrency 16",
        DISPATCH, AtMost(250)),
    Row("watchdog_late", "lateness of reports, among 10,000 watched queues",
        NO_PEERS, AtMost(100), native_only=True, detailed=True),
    Row("watchdog_busy", "the same while other tasks saturate the CPUs",
        NO_PEERS, AtMost(100), native_only=True, detailed=True),
)

WIDE = (
    Row("priorities", "tasks of four priorities in a concurrent queue",
        DISPATCH, Beat(2)),
    Row("named", "as serial, each task with a name", NO_PEERS, NO_TARGET),
    Row("handles", "submit 1,000 tasks with handles, wait for each, repeat",
        DISPATCH_AND_GO, Beat(1.5)),
    Row("completions", "an event loop keeps 256 tasks in flight",
        frozenset({"libuv"}), Beat(2), native_only=True),
    Row("mixed_delays", "as serial, with a delay of up to 1 ms for every 16",
        DISPATCH_AND_GO, Beat(2), has_floor=True),
    Row("behind_delay", "as serial, while one distant delay waits",
        DISPATCH_AND_GO, Beat(2)),
    *(Row(f"bounded_{size}", f"as serial, waiting for room among {size}",
          DISPATCH_AND_GO, Beat(2), native_only=True) for size in (16, 1024)),
    *(Row(f"work_{steps}", f"tasks of about {steps:,} ns on every CPU",
          DISPATCH_AND_GO, Beat(1) if steps <= 1000 else MATCH)
      for steps in (100, 1000, 10000, 100000)),
    *(Row(f"burst_{size}", f"{size} tasks after 1 ms of rest, until the last",
          DISPATCH_AND_GO, Beat(1)) for size in (10, 1000)),
    *(Row(f"producers_{count}", f"{count} posting to one serial queue",
          DISPATCH_AND_GO, Beat(2)) for count in (1, 2, 8, 16)),
    Row("sleepers_again", "as sleepers, in a second burst",
        frozenset({"go"}), Beat(2)),
    Row("mutex", "8 fibers contend for a mutex", frozenset({"go"}), Beat(1)),
    Row("rwlock", "8 fibers share a lock, and write one time in 16",
        frozenset({"go"}), Beat(1), has_floor=True),
    Row("first_task", "from a process's first call until its first task",
        DISPATCH, Beat(1), has_floor=True),
)

SCALE = tuple(
    Row(f"{kind}_{size}", f"{summary}; memory too", DISPATCH, NO_TARGET,
        detailed=True)
    for kind, summary, sizes in (
        ("waiting", "post to a held queue, then run them", ("1m", "10m")),
        ("delays", "arm them all, then cancel them", ("100k", "1m")),
        ("queues", "create them, and run a task on each", ("10k", "100k")))
    for size in sizes)

# tokio has no rendezvous channel.
CHANNELS = tuple(
    Row(f"{kind}_{capacity}", f"{summary}, capacity {capacity}",
        frozenset({"go", "tokio"} if capacity else {"go"}), Beat(2),
        native_only=True, detailed=True)
    for kind, summary, capacities in (
        ("channel", "one fiber to one", (0, 1, 64, 1024)),
        ("channel_wide", "the same with items of 256 bytes", (64,)),
        ("channel_many", "four fibers to four", (0, 64, 1024)),
        ("channel_select", "one selects over four senders", (0, 64, 1024)))
    for capacity in capacities)

SCOPES = (
    Row("scope", "create, enter and destroy a scope with a deadline",
        frozenset({"go"}), Beat(2), native_only=True),
    *(Row(f"scope_cancel_{size}k",
          f"cancel {size},000 waiting fibers, until all have returned",
          frozenset({"go"}), NO_TARGET, native_only=True)
      for size in (1, 10, 100)),
)

ROWS = SERVERS + FIRST + WIDE + CHANNELS + SCOPES + SCALE

QUEUES = """serial producers many_queues concurrent hops round_trip idle_wake
    trickle_cpu late_sparse late_dense cancel task_bytes queue_bytes urgent
    fork_join wavefront ping_pong sleepers""".split()

GROUPS = {
    "headline": SERVERS,
    "network": NETWORK,
    "queues": tuple(row for row in FIRST if row.name in QUEUES),
    "features": tuple(row for row in FIRST if row.name not in QUEUES),
    "wide": WIDE,
    "channels": CHANNELS,
    "scopes": SCOPES,
    "scale": SCALE,
    "all": ROWS,
}
