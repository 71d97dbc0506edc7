// The counterpart of ../workloads/throughput.c.
package main

import (
	"sync/atomic"
	"time"
)

const (
	maxProducers = 16
	manyQueues   = 1000
	hopQueues    = 100
)

// Of sizes from 64 to 65,536, the small ones are quickest, though they make the poster wait.
const buffer = 128

// A function and its argument: a closure would cost an allocation.
type task struct {
	fn  func(int)
	arg int
}

var finished = make(chan struct{}, 1)

func signalFinished(int) { finished <- struct{}{} }

func startedQueue() chan task { return startedQueueOf(buffer) }

func startedQueueOf(capacity int) chan task {
	queue := make(chan task, capacity)
	go func() {
		for t := range queue {
			t.fn(t.arg)
		}
	}()
	queue <- task{signalFinished, 0}
	<-finished
	return queue
}

func startedQueues(count int) []chan task {
	queues := make([]chan task, count)
	for i := range queues {
		queues[i] = startedQueue()
	}
	return queues
}

// Tasks numbered from 0 that must run in order. The padding keeps neighbours off its cache lines.
type sequence struct {
	next, length int
	_            [112]byte
}

func (s *sequence) step(number int) (last bool) {
	if number != s.next {
		fail("task %d ran in place of task %d", number, s.next)
	}
	s.next++
	return s.next == s.length
}

var (
	lanes     [manyQueues]sequence
	openLanes atomic.Int64
)

func initLanes(laneCount, count int) (rounded int) {
	length := (count + laneCount - 1) / laneCount
	for i := 0; i < laneCount; i++ {
		lanes[i].length = length
	}
	openLanes.Store(int64(laneCount))
	return length * laneCount
}

func stepLane(lane, step int) {
	if lanes[lane].step(step) && openLanes.Add(-1) == 0 {
		signalFinished(0)
	}
}

func serialTask(number int)   { stepLane(0, number) }
func producedTask(number int) { stepLane(number%maxProducers, number/maxProducers) }
func spreadTask(number int)   { stepLane(number%manyQueues, number/manyQueues) }

func runSerial(count int) (time.Duration, int) { return timeSerial(startedQueue(), count) }

func timeSerial(queue chan task, count int) (time.Duration, int) {
	initLanes(1, count)
	start := time.Now()
	for i := 0; i < count; i++ {
		queue <- task{serialTask, i}
	}
	<-finished
	return time.Since(start), count
}

func runProducers(count int) (time.Duration, int)  { return timeProducers(4, count) }
func runNProducers(count int) (time.Duration, int) { return timeProducers(numberInName(), count) }

func timeProducers(producers, count int) (time.Duration, int) {
	queue := startedQueue()
	total := initLanes(producers, count)
	end := total / producers * maxProducers
	start := time.Now()
	for lane := 0; lane < producers; lane++ {
		go func(lane int) {
			for i := lane; i < end; i += maxProducers {
				queue <- task{producedTask, i}
			}
		}(lane)
	}
	<-finished
	return time.Since(start), total
}

func runManyQueues(count int) (time.Duration, int) {
	queues := startedQueues(manyQueues)
	count = initLanes(manyQueues, count)
	start := time.Now()
	for i := 0; i < count; i++ {
		queues[i%manyQueues] <- task{spreadTask, i}
	}
	<-finished
	return time.Since(start), count
}

func runHops(count int) (time.Duration, int) {
	queues := startedQueues(hopQueues)
	hops := sequence{length: count}
	var hop func(int)
	hop = func(number int) {
		if hops.step(number) {
			signalFinished(0)
		} else {
			queues[(number+1)%hopQueues] <- task{hop, number + 1}
		}
	}
	start := time.Now()
	queues[0] <- task{hop, 0}
	<-finished
	return time.Since(start), count
}
