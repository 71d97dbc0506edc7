// The counterpart of ../servers/messages.c.
package main

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

type letter struct {
	route, hopsLeft uint64
	text            [6]uint64
}

func runActors(hops int) (time.Duration, int) {
	const actors = 1000
	var boxes [actors]chan *letter
	var letters sync.WaitGroup
	send := func(route, hopsLeft uint64) {
		route = route*6364136223846793005 + 1
		boxes[(route>>33)%actors] <- &letter{route: route, hopsLeft: hopsLeft}
	}
	for i := range boxes {
		boxes[i] = make(chan *letter, actors) // room for all, so that no cycle can block
		go func() {
			for each := range boxes[i] {
				if each.hopsLeft > 1 {
					send(each.route, each.hopsLeft-1)
				} else {
					letters.Done()
				}
			}
		}()
	}
	letters.Add(actors)
	return timed(hops*actors, func() {
		for i := range uint64(actors) {
			send(i, uint64(hops))
		}
		letters.Wait()
	})
}

func stageWork(item uint64) uint64 {
	for range 64 {
		item = (item ^ item>>29) * 0x9E3779B97F4A7C15
	}
	return item
}

func runPipeline(count int) (time.Duration, int) {
	var left uint64
	for i := range uint64(count) {
		left += stageWork(stageWork(stageWork(i)))
	}
	first, second := make(chan uint64, 256), make(chan uint64, 256)
	return timed(count, func() {
		go func() {
			for i := range uint64(count) {
				first <- stageWork(i)
			}
		}()
		go func() {
			for range count {
				second <- stageWork(<-first)
			}
		}()
		for range count {
			left -= stageWork(<-second)
		}
		if left != 0 {
			fail("items were lost or doubled")
		}
	})
}

func runRPC(calls int) (time.Duration, int) {
	const callers, limit = 256, 20 * time.Second
	type call struct {
		question int
		answer   chan int
	}
	var callees [4]chan call
	for i := range callees {
		callees[i] = make(chan call, callers)
		go func() {
			for each := range callees[i] {
				each.answer <- each.question + 1
			}
		}()
	}
	return timed(calls*callers, func() {
		runGoroutines(callers, func(caller int) {
			answers, timer := make(chan int, 1), time.NewTimer(limit)
			for i := range calls {
				callees[(caller+i)%len(callees)] <- call{i, answers}
				timer.Reset(limit)
				select {
				case answer := <-answers:
					if answer != i+1 {
						fail("a wrong answer")
					}
				case <-timer.C:
					fail("no answer")
				}
			}
		})
	})
}

func runYield(turns int) (time.Duration, int) {
	const yielders = 1000
	return timed(turns*yielders, func() {
		runGoroutines(yielders, func(int) {
			for range turns {
				runtime.Gosched()
			}
		})
	})
}

func runParked(count int) (time.Duration, int) {
	var arrived atomic.Int64
	gate := make(chan struct{})
	return timed(count, func() {
		runGoroutines(count, func(int) {
			if arrived.Add(1) == int64(count) {
				close(gate)
			}
			<-gate
		})
	})
}
