// The counterpart of run_cancel() in ../workloads/timers.c.
package main

import (
	"sync/atomic"
	"time"
)

var randomState uint64 = 1

// The same sequence as random_below() in ../support/support.c.
func randomBelow(bound int) int {
	randomState = randomState*6364136223846793005 + 1
	return int((randomState >> 24) % uint64(bound))
}

func shuffledIndexes(count int) []int {
	indexes := make([]int, count)
	for i := range indexes {
		other := randomBelow(i + 1)
		indexes[i] = indexes[other]
		indexes[other] = i
	}
	return indexes
}

func mustNotRun() { fail("a timeout fired") }

// Nothing can hold Go's timers back, so one may fall due if the caller is held up before its Stop.
var fired atomic.Int64

func countFiring() { fired.Add(1) }

func runCancel(count int) (time.Duration, int) {
	const spreadMicroseconds = 100000
	shortest := 200*time.Millisecond + time.Duration(count)*5*time.Microsecond
	order := shuffledIndexes(count)
	timeouts := make([]*time.Timer, count)
	delays := make([]time.Duration, count)
	for i := range delays {
		delays[i] = shortest + time.Duration(randomBelow(spreadMicroseconds))*time.Microsecond
		timeouts[i] = nil // makes the page resident
	}
	time.Sleep(time.Millisecond) // starts the runtime's poller

	var missed int64
	start := time.Now()
	for i, delay := range delays {
		timeouts[i] = time.AfterFunc(delay, countFiring)
	}
	for _, i := range order {
		if !timeouts[i].Stop() {
			if time.Since(start) < delays[i] {
				fail("timeout %d could not be stopped", i)
			}
			missed++
		}
	}
	elapsed := time.Since(start)

	time.Sleep(shortest + spreadMicroseconds*time.Microsecond)
	if fired.Load() > missed {
		fail("a stopped timeout fired")
	}
	return elapsed, count
}
