//! The counterpart of ../../servers/messages.c.

use crate::Stopwatch;
use std::future::Future;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;
use tokio::sync::{mpsc, oneshot, Semaphore};

/// Runs task(0) .. task(count - 1) at once, and adds up their results.
async fn sum_of_tasks<T>(count: u64, task: impl Fn(u64) -> T) -> u64
where
    T: Future<Output = u64> + Send + 'static,
{
    let mut sum = 0;
    for each in (0..count).map(|number| tokio::spawn(task(number))).collect::<Vec<_>>() {
        sum += each.await.expect("no task panics");
    }
    sum
}

struct Letter {
    route: u64,
    hops_left: u64,
    _text: [u64; 6],
}

pub async fn actors(hops: u64) {
    const ACTORS: u64 = 1000;
    static ENDED: Semaphore = Semaphore::const_new(0);
    let (boxes, readers): (Vec<_>, Vec<_>) =
        (0..ACTORS).map(|_| mpsc::unbounded_channel::<Box<Letter>>()).unzip();
    let boxes = &*boxes.leak();
    let send = move |route: u64, hops_left| {
        let route = route.wrapping_mul(6364136223846793005).wrapping_add(1);
        let letter = Box::new(Letter { route, hops_left, _text: [0; 6] });
        assert!(boxes[((route >> 33) % ACTORS) as usize].send(letter).is_ok());
    };
    for mut reader in readers {
        tokio::spawn(async move {
            while let Some(letter) = reader.recv().await {
                match letter.hops_left {
                    1 => ENDED.add_permits(1),
                    left => send(letter.route, left - 1),
                }
            }
        });
    }
    let began = Stopwatch::start();
    (0..ACTORS).for_each(|route| send(route, hops));
    ENDED.acquire_many(ACTORS as u32).await.expect("it stays open").forget();
    began.report("actors", "ns/hop", hops * ACTORS);
}

fn stage_work(item: u64) -> u64 {
    (0..64).fold(item, |item, _| (item ^ item >> 29).wrapping_mul(0x9E3779B97F4A7C15))
}

pub async fn pipeline(count: u64) {
    let expected = (0..count).map(|i| stage_work(stage_work(stage_work(i)))).fold(0, u64::wrapping_add);
    let ((to_second, mut second), (to_third, mut third)) = (mpsc::channel(256), mpsc::channel(256));
    let began = Stopwatch::start();
    tokio::spawn(async move {
        for item in 0..count {
            to_second.send(stage_work(item)).await.expect("the next stage stays");
        }
    });
    tokio::spawn(async move {
        while let Some(item) = second.recv().await {
            to_third.send(stage_work(item)).await.expect("the next stage stays");
        }
    });
    let total = tokio::spawn(async move {
        let mut total = 0u64;
        while let Some(item) = third.recv().await {
            total = total.wrapping_add(stage_work(item));
        }
        total
    });
    assert_eq!(total.await.expect("no task panics"), expected);
    began.report("pipeline", "ns/item", count);
}

pub async fn rpc(calls: u64) {
    const CALLERS: u64 = 256;
    let callees = [(); 4].map(|_| {
        let (callee, mut inbox) = mpsc::unbounded_channel::<(u64, oneshot::Sender<u64>)>();
        tokio::spawn(async move {
            while let Some((question, answer)) = inbox.recv().await {
                answer.send(question + 1).expect("the caller waits");
            }
        });
        callee
    });
    let callees = &*Box::leak(Box::new(callees));
    let began = Stopwatch::start();
    let count = sum_of_tasks(CALLERS, |caller| async move {
        for i in 0..calls {
            let (answer, answered) = oneshot::channel();
            callees[(caller + i) as usize % 4].send((i, answer)).expect("the callee stays");
            assert_eq!(tokio::time::timeout(Duration::from_secs(20), answered).await, Ok(Ok(i + 1)));
        }
        calls
    });
    began.report("rpc", "ns/call", count.await);
}

pub async fn yielding(turns: u64) {
    let began = Stopwatch::start();
    let count = sum_of_tasks(1000, |_| async move {
        for _ in 0..turns {
            tokio::task::yield_now().await;
        }
        turns
    });
    began.report("yield", "ns/yield", count.await);
}

pub async fn parked(count: u64) {
    static ARRIVED: AtomicU64 = AtomicU64::new(0);
    static GATE: Semaphore = Semaphore::const_new(0);
    let began = Stopwatch::start();
    let passed = sum_of_tasks(count, |_| async move {
        if ARRIVED.fetch_add(1, Relaxed) + 1 == count {
            GATE.close();
        }
        GATE.acquire().await.is_err() as u64
    });
    assert_eq!(passed.await, count);
    began.report("parked", "ns/task", count);
}
