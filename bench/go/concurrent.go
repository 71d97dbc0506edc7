// The counterpart of ../workloads/concurrent.c.
package main

import (
	"runtime"
	"sync"
	"time"
)

type tally struct {
	tasks, sum int
	result     uint64
	_          [104]byte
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

var workSteps int

func workAndAdd(own *tally, number int) {
	value := uint64(number)
	for steps := workSteps; steps > 0; steps-- {
		value = value*6364136223846793005 + 1
	}
	own.result = value
	addToTally(own, number)
}

func runConcurrent(count int) (time.Duration, int) { return timeTasks(2, addToTally, count) }

func runWork(count int) (time.Duration, int) {
	workSteps = numberInName()
	return timeTasks(runtime.NumCPU(), workAndAdd, count)
}

func timeTasks(workers int, fn func(*tally, int), count int) (time.Duration, int) {
	queue := make(chan countedTask, buffer)
	tallies := make([]tally, workers)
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
		queue <- countedTask{fn, i}
	}
	close(queue)
	ended.Wait()
	elapsed := time.Since(start)

	tasks, sum := 0, 0
	for _, each := range tallies {
		tasks, sum = tasks+each.tasks, sum+each.sum
	}
	if tasks != count || sum != count*(count+1)/2 {
		fail("some task did not run exactly once")
	}
	return elapsed, count
}
