//! The counterpart of ../../servers/load.c. The main thread, which is no worker, posts.

use crate::{compute_for, process_cpu_ns};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread::sleep;
use std::time::{Duration, Instant};

const MS: Duration = Duration::from_millis(1);

fn sleep_until(due: Instant) {
    sleep(due.saturating_duration_since(Instant::now()))
}

pub fn rate(row: &str, rate: u64, milliseconds: u64) {
    static RAN: AtomicU64 = AtomicU64::new(0);
    let count = rate * milliseconds / 1000;
    let (began, cpu) = (Instant::now(), process_cpu_ns());
    for i in 0..count {
        sleep_until(began + Duration::from_nanos(i * 1_000_000_000 / rate));
        tokio::spawn(async { RAN.fetch_add(1, Relaxed) });
    }
    while RAN.load(Relaxed) != count {
        sleep(MS);
    }
    println!("{row} {:.2} CPU-us/task items={count}", (process_cpu_ns() - cpu) / 1e3 / count as f64);
}

pub fn timers(row: &str, rate: u32, periods: u64) {
    let (period, count, started) = (100 * MS, rate / 10, Instant::now());
    let calls: &[AtomicU64] = Vec::leak((0..count).map(|_| AtomicU64::new(0)).collect());
    for (own, number) in calls.iter().zip(1..) {
        tokio::spawn(async move {
            let mut ticks = tokio::time::interval_at((started + period * number / count).into(), period);
            loop {
                ticks.tick().await;
                own.fetch_add(1, Relaxed);
            }
        });
    }
    let await_calls = |least| -> u64 {
        while calls.iter().any(|own| own.load(Relaxed) < least) {
            sleep(10 * MS);
        }
        let total = calls.iter().map(|own| own.load(Relaxed)).sum();
        let most = started.elapsed().as_millis() / period.as_millis() + 1;
        assert!(total <= most as u64 * count as u64, "timers ran too often");
        total
    };
    let before = await_calls(1);
    let (began, cpu) = (Instant::now(), process_cpu_ns());
    sleep(period * periods as u32);
    let (cpu, made) = (process_cpu_ns() - cpu, (await_calls(0) - before).max(1) as f64);
    let rate = made / began.elapsed().as_secs_f64();
    await_calls(periods + 1);
    println!("{row} {:.2} CPU-us/call items={made} calls/s={rate:.0}", cpu / 1e3 / made);
}

/// Long work goes to the blocking pool, as tokio's manual asks.
pub async fn hogs(count: u64) {
    static DONE: AtomicBool = AtomicBool::new(false);
    for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
        tokio::spawn(async {
            while !DONE.load(Relaxed) {
                let _ = tokio::task::spawn_blocking(|| compute_for(20 * MS)).await;
            }
        });
    }
    let (began, cpu) = (Instant::now(), process_cpu_ns());
    let post = |number| {
        let due = began + MS * number;
        sleep_until(due);
        tokio::spawn(async move { due.elapsed() })
    };
    let mut delays = Vec::new();
    for request in (1..=count as u32).map(post).collect::<Vec<_>>() {
        delays.push(request.await.expect("no task panics"));
    }
    DONE.store(true, Relaxed);
    delays.sort();
    let p99 = delays[delays.len() * 99 / 100].as_secs_f64() * 1e6;
    let cpu = (process_cpu_ns() - cpu) / 1e3 / count as f64;
    println!("hogs {p99:.2} us(p99) items={count} cpu={cpu:.2}");
}
