// The counterpart of ../servers/trees.c.
package main

import (
	"sync"
	"time"
)

// Run child(0) .. child(count - 1) as goroutines, and add up their results.
func sumOfChildren(count int, child func(number int) int) (sum int) {
	var results [10]int
	var children sync.WaitGroup
	children.Add(count)
	for i := range count {
		go func() {
			results[i] = child(i)
			children.Done()
		}()
	}
	children.Wait()
	for _, result := range results {
		sum += result
	}
	return sum
}

func addUp(first, size int) int {
	if size == 1 {
		return first
	}
	return sumOfChildren(10, func(i int) int { return addUp(first+i*size/10, size/10) })
}

func placeQueen(down, left, right int) int {
	const row = 1<<10 - 1
	if down == row {
		return 1
	}
	var squares [10]int
	count := 0
	for safe := row &^ (down | left | right); safe != 0; safe &= safe - 1 {
		squares[count] = safe & -safe
		count++
	}
	if count == 0 {
		return 0
	}
	return sumOfChildren(count, func(i int) int {
		return placeQueen(down|squares[i], (left|squares[i])<<1, (right|squares[i])>>1)
	})
}

func timeTrees(trees, nodes, expected int, tree func() int) (time.Duration, int) {
	return timed(trees*nodes, func() {
		for range trees {
			if result := tree(); result != expected {
				fail("%d is not %d", result, expected)
			}
		}
	})
}

func runSkynet(trees int) (time.Duration, int) {
	return timeTrees(trees, 111111, 100000*99999/2, func() int { return addUp(0, 100000) })
}

func runQueens(trees int) (time.Duration, int) {
	return timeTrees(trees, 35539, 724, func() int { return placeQueen(0, 0, 0) })
}
