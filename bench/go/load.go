// The counterpart of ../servers/load.c.
package main

import (
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// time.Sleep would round a short wait up to a millisecond, and so post in bursts.
func sleepUntil(due time.Time) {
	for left := time.Until(due); left > 0; left = time.Until(due) {
		span := syscall.NsecToTimespec(int64(left))
		syscall.Nanosleep(&span, nil)
	}
}

// Time work on count items, and give its CPU time as a detail.
func timed(count int, work func()) (time.Duration, int) {
	start, cpuStart := time.Now(), processCPUTime()
	work()
	elapsed := time.Since(start)
	details = fmt.Sprintf(" cpu=%.2f", float64(processCPUTime()-cpuStart)/float64(count))
	return elapsed, count
}

func runRate(milliseconds int) (time.Duration, int) {
	rate := numberInName() * 1000
	count := rate * milliseconds / 1000
	var tasks sync.WaitGroup
	tasks.Add(count)
	start, cpuStart := time.Now(), processCPUTime()
	for i := range count {
		sleepUntil(start.Add(time.Duration(i) * time.Second / time.Duration(rate)))
		go tasks.Done()
	}
	tasks.Wait()
	return processCPUTime() - cpuStart, count
}

func runTimers(periods int) (time.Duration, int) {
	const period = 100 * time.Millisecond
	calls := make([]atomic.Int64, numberInName()*100)
	started := time.Now()
	for i := range calls {
		go func() {
			time.Sleep(time.Until(started.Add(period * time.Duration(i+1) / time.Duration(len(calls)))))
			for ticks := time.Tick(period); ; <-ticks {
				calls[i].Add(1)
			}
		}()
	}
	await := func(least int) (total int) {
		for i := range calls {
			for calls[i].Load() < int64(least) {
				time.Sleep(10 * time.Millisecond)
			}
		}
		for i := range calls {
			made := calls[i].Load()
			if made > int64(time.Since(started)/period)+1 {
				fail("timer %d ran too often", i)
			}
			total += int(made)
		}
		return total
	}
	before := await(1)
	start, cpuStart := time.Now(), processCPUTime()
	time.Sleep(time.Duration(periods) * period)
	cpu, made := processCPUTime()-cpuStart, await(0)-before
	details = fmt.Sprintf(" calls/s=%.0f", float64(made)/time.Since(start).Seconds())
	await(periods + 1)
	return cpu, max(made, 1)
}

func runHogs(count int) (time.Duration, int) {
	for range runtime.GOMAXPROCS(0) {
		go func() {
			for {
				computeFor(20 * time.Millisecond)
				runtime.Gosched()
			}
		}()
	}
	delays := make([]time.Duration, count)
	var requests sync.WaitGroup
	requests.Add(count)
	start, cpuStart := time.Now(), processCPUTime()
	for i := range delays {
		due := start.Add(time.Duration(i+1) * time.Millisecond)
		time.Sleep(time.Until(due))
		go func() {
			delays[i] = time.Since(due)
			requests.Done()
		}()
	}
	requests.Wait()
	details = fmt.Sprintf(" cpu=%.2f", float64(processCPUTime()-cpuStart)/1e3/float64(count))
	slices.Sort(delays)
	return delays[count*99/100], count
}
