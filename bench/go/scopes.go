// The counterpart of ../native/scopes.c.
package main

import (
	"context"
	"sync"
	"time"
)

func runScope(count int) (time.Duration, int) {
	live, start := 0, time.Now()
	for range count {
		scope, cancel := context.WithTimeout(context.Background(), time.Minute)
		if scope.Err() == nil {
			live++
		}
		cancel()
	}
	elapsed := time.Since(start)
	if live != count {
		fail("only %d scopes were live", live)
	}
	return elapsed, count
}

func runScopeCancel(count int) (time.Duration, int) {
	scope, cancel := context.WithCancel(context.Background())
	var entered, left sync.WaitGroup
	entered.Add(count)
	left.Add(count)
	for range count {
		go func() {
			entered.Done()
			<-scope.Done()
			left.Done()
		}()
	}
	entered.Wait()
	start := time.Now()
	cancel()
	left.Wait()
	return time.Since(start), count
}
