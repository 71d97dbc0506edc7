// The counterparts of ../workloads/options.c, and of the bursts in ../workloads/latency.c.
package main

import (
	"sort"
	"time"
)

// A handle is a channel that its task closes.
func runHandles(count int) (time.Duration, int) {
	var handles [1000]chan struct{}
	queue := startedQueue()
	initLanes(1, count)
	runAndClose := func(number int) {
		serialTask(number)
		close(handles[number%len(handles)])
	}
	start := time.Now()
	for first := 0; first < count; first += len(handles) {
		size := 0
		for ; size < len(handles) && first+size < count; size++ {
			handles[size] = make(chan struct{})
			queue <- task{runAndClose, first + size}
		}
		for _, handle := range handles[:size] {
			<-handle
		}
	}
	<-finished
	return time.Since(start), count
}

func runMixedDelays(count int) (time.Duration, int) {
	const delayedOneIn, longestMicroseconds = 16, 1000
	queue := startedQueue()
	initLanes(1, count)
	delays := (count + delayedOneIn - 1) / delayedOneIn
	left := delays
	delayed := task{func(int) {
		if left--; left == 0 {
			signalFinished(0)
		}
	}, 0}
	post := func() { queue <- delayed }
	start := time.Now()
	for i := 0; i < count; i++ {
		if i%delayedOneIn == 0 {
			time.AfterFunc(time.Duration(1+randomBelow(longestMicroseconds))*time.Microsecond, post)
		}
		queue <- task{serialTask, i}
	}
	<-finished
	<-finished
	return time.Since(start), count + delays
}

func runBehindDelay(count int) (time.Duration, int) {
	defer time.AfterFunc(time.Hour, mustNotRun).Stop()
	return runSerial(count)
}

func runBounded(count int) (time.Duration, int) {
	return timeSerial(startedQueueOf(numberInName()), count)
}

func runBursts(count int) (time.Duration, int) {
	queue, size := startedQueue(), numberInName()
	times := make([]time.Duration, count)
	var tasks sequence
	var end time.Time
	burstTask := func(number int) {
		if tasks.step(number) {
			end = time.Now()
			signalFinished(0)
		}
	}
	for burst := range times {
		tasks = sequence{length: size}
		time.Sleep(time.Millisecond)
		start := time.Now()
		for i := 0; i < size; i++ {
			queue <- task{burstTask, i}
		}
		<-finished
		times[burst] = end.Sub(start)
	}
	sort.Slice(times, func(a, b int) bool { return times[a] < times[b] })
	return times[(count-1)/2], count * size
}
