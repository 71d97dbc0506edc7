// The counterparts of ../fibers/rows.c.
package main

import (
	"sync"
	"syscall"
	"time"
)

func runGoroutines(count int, body func(number int)) {
	var group sync.WaitGroup
	group.Add(count)
	for i := 0; i < count; i++ {
		go func(number int) {
			body(number)
			group.Done()
		}(i)
	}
	group.Wait()
}

func runPingPong(count int) (time.Duration, int) {
	var mutex sync.Mutex
	changed := sync.NewCond(&mutex)
	turnsEach, taken := (count+1)/2, 0
	start := time.Now()
	runGoroutines(2, func(side int) {
		for i := 0; i < turnsEach; i++ {
			mutex.Lock()
			for taken&1 != side {
				changed.Wait()
			}
			taken++
			changed.Signal()
			mutex.Unlock()
		}
	})
	elapsed := time.Since(start)
	if taken != 2*turnsEach {
		fail("%d turns were taken", taken)
	}
	return elapsed, taken
}

func processCPUTime() time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		fail("getrusage: %v", err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func runSleepers(count int) (time.Duration, int) {
	const sleeps, sleep = 10, 10 * time.Millisecond
	time.Sleep(time.Millisecond) // starts the runtime's poller
	cpuStart := processCPUTime()
	runGoroutines(count, func(number int) {
		start := time.Now()
		for i := 0; i < sleeps; i++ {
			time.Sleep(sleep)
		}
		if time.Since(start) < sleeps*sleep {
			fail("goroutine %d woke early", number)
		}
	})
	return processCPUTime() - cpuStart, count * sleeps
}
