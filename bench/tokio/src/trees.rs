//! The counterpart of ../../servers/trees.c, on rayon. Each child can be stolen.

use crate::Stopwatch;

fn sum_of_children(first: u64, count: u64, child: &(impl Fn(u64) -> u64 + Sync)) -> u64 {
    if count <= 1 {
        return if count == 1 { child(first) } else { 0 };
    }
    let half = count / 2;
    let (left, right) = rayon::join(
        || sum_of_children(first, half, child),
        || sum_of_children(first + half, count - half, child),
    );
    left + right
}

fn add_up(first: u64, size: u64) -> u64 {
    if size == 1 {
        return first;
    }
    sum_of_children(0, 10, &|i| add_up(first + i * (size / 10), size / 10))
}

fn place_queen(down: u32, left: u32, right: u32) -> u64 {
    const ROW: u32 = (1 << 10) - 1;
    if down == ROW {
        return 1;
    }
    let (mut squares, mut count, mut safe) = ([0; 10], 0, ROW & !(down | left | right));
    while safe != 0 {
        squares[count] = safe & safe.wrapping_neg();
        count += 1;
        safe &= safe - 1;
    }
    sum_of_children(0, count as u64, &|i| {
        let square = squares[i as usize];
        place_queen(down | square, (left | square) << 1, (right | square) >> 1)
    })
}

pub fn skynet(trees: u64) {
    let began = Stopwatch::start();
    (0..trees).for_each(|_| assert_eq!(add_up(0, 100_000), 100_000 * 99_999 / 2));
    began.report("skynet", "ns/task", trees * 111_111);
}

pub fn queens(trees: u64) {
    let began = Stopwatch::start();
    (0..trees).for_each(|_| assert_eq!(place_queen(0, 0, 0), 724));
    began.report("queens", "ns/task", trees * 35_539);
}
