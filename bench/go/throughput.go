// The counterpart of ../workloads/throughput.c.
package main

import (
	"sync"
	"sync/atomic"
	"time"
)

const (
	producers  = 4
	manyQueues = 1000
	hopQueues  = 100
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

func startedQueue() chan task {
	queue := make(chan task, buffer)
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
func producedTask(number int) { stepLane(number%producers, number/producers) }
func spreadTask(number int)   { stepLane(number%manyQueues, number/manyQueues) }

func runSerial(count int) (time.Duration, int) {
	queue := startedQueue()
	initLanes(1, count)
	start := time.Now()
	for i := 0; i < count; i++ {
		queue <- task{serialTask, i}
	}
	<-finished
	return time.Since(start), count
}

func runProducers(count int) (time.Duration, int) {
	queue := startedQueue()
	total := initLanes(producers, count)
	start := time.Now()
	for lane := 0; lane < producers; lane++ {
		go func(lane int) {
			for i := lane; i < total; i += producers {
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

type tally struct {
	tasks, sum int
	_          [112]byte
}

// Go has no thread-locals, so a worker hands each task its tally.
type countedTask struct {
	fn  func(*tally, int)
	arg int
}

func addToTally(own *tally, number int) {
	own.tasks++
	own.sum += number
}

func runConcurrent(count int) (time.Duration, int) {
	queue := make(chan countedTask, buffer)
	var tallies [2]tally
	var started, ended sync.WaitGroup
	started.Add(len(tallies))
	ended.Add(len(tallies))
	for i := range tallies {
		go func(own *tally) {
			started.Done()
			for t := range queue {
				t.fn(own, t.arg)
			}
			ended.Done()
		}(&tallies[i])
	}
	started.Wait()

	start := time.Now()
	for i := 1; i <= count; i++ {
		queue <- countedTask{addToTally, i}
	}
	close(queue)
	ended.Wait()
	elapsed := time.Since(start)

	if tallies[0].tasks+tallies[1].tasks != count ||
		tallies[0].sum+tallies[1].sum != count*(count+1)/2 {
		fail("some task did not run exactly once")
	}
	return elapsed, count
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
