// The counterpart of run_cancel() in ../workloads/timers.c.
package main

import "time"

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

	start := time.Now()
	for i, delay := range delays {
		timeouts[i] = time.AfterFunc(delay, mustNotRun)
	}
	for _, i := range order {
		if !timeouts[i].Stop() {
			fail("timeout %d could not be stopped", i)
		}
	}
	elapsed := time.Since(start)

	time.Sleep(shortest + spreadMicroseconds*time.Microsecond)
	return elapsed, count
}
