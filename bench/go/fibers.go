// The counterparts of ../fibers/waits.c and locks.c.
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

func runSleepersAgain(count int) (time.Duration, int) {
	runSleepers(count)
	return runSleepers(count)
}

const contenders, writeOneIn = 8, 16

var guarded [2]int

func timeContenders(count, oneIn int, body func(times int)) (time.Duration, int) {
	times := (count + contenders - 1) / contenders
	start := time.Now()
	runGoroutines(contenders, func(int) { body(times) })
	elapsed := time.Since(start)
	if guarded[0] != (times+oneIn-1)/oneIn*contenders {
		fail("a write was lost")
	}
	return elapsed, times * contenders
}

func runMutex(count int) (time.Duration, int) {
	var mutex sync.Mutex
	return timeContenders(count, 1, func(times int) {
		for i := 0; i < times; i++ {
			mutex.Lock()
			guarded[0]++
			mutex.Unlock()
		}
	})
}

func runRWLock(count int) (time.Duration, int) {
	var lock sync.RWMutex
	return timeContenders(count, writeOneIn, func(times int) {
		for i := 0; i < times; i++ {
			if i%writeOneIn == 0 {
				lock.Lock()
				guarded[0]++
				guarded[1]++
				lock.Unlock()
				continue
			}
			lock.RLock()
			if guarded[0] != guarded[1] {
				fail("a goroutine saw half a write")
			}
			lock.RUnlock()
		}
	})
}
