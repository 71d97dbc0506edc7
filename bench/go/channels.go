// The counterpart of ../native/channels.c.
package main

import (
	"fmt"
	"sync/atomic"
	"time"
)

const many = 4

type wideItem [32]uint64

// runShape times the senders and receivers, and checks the sum of what was received.
func runShape(count, senders, receivers int, send func(number int, items uint64),
	receive func() uint64) (time.Duration, int) {
	each := (count + senders - 1) / senders
	count = each * senders
	var total atomic.Uint64
	start, cpuStart := time.Now(), processCPUTime()
	runGoroutines(senders+receivers, func(number int) {
		if number < senders {
			send(number, uint64(each))
		} else {
			total.Add(receive())
		}
	})
	elapsed := time.Since(start)
	details = fmt.Sprintf(" cpu=%.2f", float64(processCPUTime()-cpuStart)/float64(count))
	if total.Load() != uint64(count)*uint64(each+1)/2 {
		fail("items were lost or doubled")
	}
	return elapsed, count
}

func runSharedChannel(count, parties int) (time.Duration, int) {
	channel := make(chan uint64, numberInName())
	var sendersDone atomic.Int32
	return runShape(count, parties, parties, func(_ int, items uint64) {
		for item := range items {
			channel <- item + 1
		}
		if int(sendersDone.Add(1)) == parties {
			close(channel)
		}
	}, func() (sum uint64) {
		for item := range channel {
			sum += item
		}
		return sum
	})
}

func runChannel(count int) (time.Duration, int) { return runSharedChannel(count, 1) }

func runChannelMany(count int) (time.Duration, int) { return runSharedChannel(count, many) }

func runChannelWide(count int) (time.Duration, int) {
	channel := make(chan wideItem, numberInName())
	return runShape(count, 1, 1, func(_ int, items uint64) {
		var item wideItem
		for item[0] = 1; item[0] <= items; item[0]++ {
			channel <- item
		}
		close(channel)
	}, func() (sum uint64) {
		for item := range channel {
			sum += item[0]
		}
		return sum
	})
}

func runChannelSelect(count int) (time.Duration, int) {
	var channels [many]chan uint64
	for i := range channels {
		channels[i] = make(chan uint64, numberInName())
	}
	return runShape(count, many, 1, func(number int, items uint64) {
		channel := channels[number]
		for item := range items {
			channel <- item + 1
		}
		close(channel)
	}, func() (sum uint64) {
		cases := channels
		for open := many; open > 0; {
			var item uint64
			var index int
			var ok bool
			select {
			case item, ok = <-cases[0]:
				index = 0
			case item, ok = <-cases[1]:
				index = 1
			case item, ok = <-cases[2]:
				index = 2
			case item, ok = <-cases[3]:
				index = 3
			}
			sum += item
			if !ok {
				cases[index] = nil
				open--
			}
		}
		return sum
	})
}
