//! The driver for tokio and rayon. Its channel rows are those of
//! ../../native/channels.c, with the same sizes, checks and
//! command line. tokio has no rendezvous channel. Its queue has one receiver, so many receivers
//! share an async-channel.

mod echo;
mod load;
mod messages;
mod trees;

use std::process::exit;
use std::time::{Duration, Instant};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

const MANY: u64 = 4;
const MAX_SCALE: f64 = 1000.0;

/// Starts a row's tasks, given the capacity and each sender's count. The receivers return sums.
type Start = fn(usize, u64) -> Vec<JoinHandle<u64>>;

fn fail(why: &str) -> ! {
    eprintln!("bench-tokio: {why}");
    exit(1)
}

fn read_clock(clock: libc::clockid_t) -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live timespec.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as f64 * 1e9 + time.tv_nsec as f64
}

fn process_cpu_ns() -> f64 {
    read_clock(libc::CLOCK_PROCESS_CPUTIME_ID)
}

struct Stopwatch(Instant, f64);

impl Stopwatch {
    fn start() -> Self {
        Self(Instant::now(), process_cpu_ns())
    }

    fn report(self, row: &str, unit: &str, count: u64) {
        let elapsed = self.0.elapsed().as_nanos() as f64 / count as f64;
        let cpu = (process_cpu_ns() - self.1) / count as f64;
        println!("{row} {elapsed:.2} {unit} items={count} cpu={cpu:.2}");
    }
}

/// Uses a CPU for this long. Time spent preempted, which shows as a long step, does not count.
fn compute_for(duration: Duration) {
    let (mut used, mut last) = (Duration::ZERO, Instant::now());
    while used < duration {
        let time = Instant::now();
        used += (time - last).min(Duration::from_micros(2));
        last = time;
    }
}

fn start_sender<const WORDS: usize>(capacity: usize, items: u64) -> mpsc::Receiver<[u64; WORDS]> {
    let (sender, receiver) = mpsc::channel(capacity);
    tokio::spawn(async move {
        let mut item = [0; WORDS];
        for number in 1..=items {
            item[0] = number;
            sender.send(item).await.expect("the receiver stays");
        }
    });
    receiver
}

fn one<const WORDS: usize>(capacity: usize, items: u64) -> Vec<JoinHandle<u64>> {
    let mut receiver = start_sender::<WORDS>(capacity, items);
    vec![tokio::spawn(async move {
        let mut sum = 0;
        while let Some(item) = receiver.recv().await {
            sum += item[0];
        }
        sum
    })]
}

fn many(capacity: usize, items: u64) -> Vec<JoinHandle<u64>> {
    let ends = async_channel::bounded(capacity);
    let start_pair = |_| {
        let (sender, receiver) = ends.clone();
        tokio::spawn(async move {
            for number in 1..=items {
                sender.send(number).await.expect("the receivers stay");
            }
        });
        tokio::spawn(async move {
            let mut sum = 0;
            while let Ok(item) = receiver.recv().await {
                sum += item;
            }
            sum
        })
    };
    (0..MANY).map(start_pair).collect()
}

fn select(capacity: usize, items: u64) -> Vec<JoinHandle<u64>> {
    let [mut a, mut b, mut c, mut d] = [(); 4].map(|_| start_sender::<1>(capacity, items));
    vec![tokio::spawn(async move {
        let mut sum = 0;
        loop {
            sum += tokio::select! {
                Some([item]) = a.recv() => item,
                Some([item]) = b.recv() => item,
                Some([item]) = c.recv() => item,
                Some([item]) = d.recv() => item,
                else => return sum,
            };
        }
    })]
}

#[tokio::main]
async fn main() {
    let arguments: Vec<String> = std::env::args().collect();
    let (row, scale) = match &arguments[1..] {
        [row] => (row.as_str(), 1.0),
        [row, scale] => (row.as_str(), scale.parse().unwrap_or(0.0)),
        _ => fail("usage: bench-tokio ROW [SCALE]"),
    };
    if !(scale > 0.0 && scale <= MAX_SCALE) {
        fail(&format!("SCALE must be a number above 0 and at most {MAX_SCALE}"));
    }
    let row: &'static str = Box::leak(row.into());
    let scaled = |count: f64| ((count * scale) as u64).max(1);
    match row {
        "echo_1" | "sparse" | "piped" | "stream" | "churn" | "netmix" | "idle" | "idle_source" => {
            echo::run(row, scaled(1e3)).await
        }
        "rate_5k" => load::rate(row, 5_000, scaled(1e3)),
        "rate_20k" => load::rate(row, 20_000, scaled(1e3)),
        "rate_100k" => load::rate(row, 100_000, scaled(1e3)),
        "timers_5k" => load::timers(row, 5_000, scaled(10.0)),
        "timers_100k" => load::timers(row, 100_000, scaled(10.0)),
        "hogs" => load::hogs(scaled(1500.0)).await,
        "actors" => messages::actors(scaled(2e3)).await,
        "pipeline" => messages::pipeline(scaled(1e6)).await,
        "rpc" => messages::rpc(scaled(4e3)).await,
        "yield" => messages::yielding(scaled(4e3)).await,
        "parked" => messages::parked(scaled(5e4)).await,
        "skynet" => trees::skynet(scaled(30.0)),
        "queens" => trees::queens(scaled(100.0)),
        _ => run_channels(row, scale).await,
    }
}

async fn run_channels(row: &str, scale: f64) {
    let (start, senders, count): (Start, u64, f64) = match row {
        "channel_1" => (one::<1>, 1, 1e6),
        "channel_64" | "channel_1024" => (one::<1>, 1, 2e6),
        "channel_wide_64" => (one::<32>, 1, 2e6),
        "channel_many_64" | "channel_many_1024" => (many, MANY, 2e6),
        "channel_select_64" | "channel_select_1024" => (select, MANY, 2e6),
        _ => fail(&format!("no row is called {row:?}")),
    };
    let capacity = row.rsplit('_').next().and_then(|text| text.parse().ok());
    let each = (((count * scale) as u64).max(1) + senders - 1) / senders;
    let count = each * senders;

    let began = Stopwatch::start();
    let mut total = 0;
    for receiver in start(capacity.expect("a capacity ends each name"), each) {
        total += receiver.await.expect("no task panics");
    }
    if total != count * (each + 1) / 2 {
        fail("items were lost or doubled");
    }
    began.report(row, "ns/item", count);
}
