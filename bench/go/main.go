// The Go driver: the workloads of ../workloads that Go leads, with the same sizes, checks and
// command line. A queue is a buffered channel, and goroutines that receive from it.
package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

const maxScale = 1000

var rows = map[string]struct {
	unit  string
	run   func(count int) (elapsed time.Duration, done int)
	count int // at scale 1
}{
	"serial":              {"ns/task", runSerial, 400000},
	"producers":           {"ns/task", runProducers, 400000},
	"many_queues":         {"ns/task", runManyQueues, 400000},
	"concurrent":          {"ns/task", runConcurrent, 400000},
	"hops":                {"ns/task", runHops, 400000},
	"jobs":                {"ns/job", runJobs, 400000},
	"cancel":              {"ns/pair", runCancel, 20000},
	"ping_pong":           {"ns/turn", runPingPong, 2000000},
	"sleepers":            {"CPU-ns/sleep", runSleepers, 10000},
	"sleepers_again":      {"CPU-ns/sleep", runSleepersAgain, 10000},
	"rate_5k":             {"CPU-us/task", runRate, 1000},
	"rate_20k":            {"CPU-us/task", runRate, 1000},
	"rate_100k":           {"CPU-us/task", runRate, 1000},
	"timers_5k":           {"CPU-us/call", runTimers, 10},
	"timers_100k":         {"CPU-us/call", runTimers, 10},
	"hogs":                {"us(p99)", runHogs, 1500},
	"cached":              {"ns/read", runCached, 1000000},
	"direct":              {"CPU-us/read", runDirect, 50000},
	"actors":              {"ns/hop", runActors, 2000},
	"pipeline":            {"ns/item", runPipeline, 1000000},
	"rpc":                 {"ns/call", runRPC, 4000},
	"yield":               {"ns/yield", runYield, 4000},
	"parked":              {"ns/task", runParked, 50000},
	"skynet":              {"ns/task", runSkynet, 30},
	"queens":              {"ns/task", runQueens, 100},
	"echo_1":              {"", runEcho, 1000},
	"sparse":              {"", runEcho, 1000},
	"piped":               {"", runEcho, 1000},
	"stream":              {"", runEcho, 1000},
	"churn":               {"", runEcho, 1000},
	"netmix":              {"", runEcho, 1000},
	"idle":                {"", runEcho, 1000},
	"producers_1":         {"ns/task", runNProducers, 400000},
	"producers_2":         {"ns/task", runNProducers, 400000},
	"producers_8":         {"ns/task", runNProducers, 400000},
	"producers_16":        {"ns/task", runNProducers, 400000},
	"work_100":            {"ns/task", runWork, 400000},
	"work_1000":           {"ns/task", runWork, 100000},
	"work_10000":          {"ns/task", runWork, 10000},
	"work_100000":         {"ns/task", runWork, 1000},
	"handles":             {"ns/task", runHandles, 200000},
	"mixed_delays":        {"ns/task", runMixedDelays, 400000},
	"behind_delay":        {"ns/task", runBehindDelay, 400000},
	"bounded_16":          {"ns/task", runBounded, 100000},
	"bounded_1024":        {"ns/task", runBounded, 400000},
	"burst_10":            {"us(p50)", runBursts, 100},
	"burst_1000":          {"us(p50)", runBursts, 100},
	"mutex":               {"ns/lock", runMutex, 4000000},
	"rwlock":              {"ns/lock", runRWLock, 4000000},
	"channel_0":           {"ns/item", runChannel, 1000000},
	"channel_1":           {"ns/item", runChannel, 1000000},
	"channel_64":          {"ns/item", runChannel, 2000000},
	"channel_1024":        {"ns/item", runChannel, 2000000},
	"channel_wide_64":     {"ns/item", runChannelWide, 2000000},
	"channel_many_0":      {"ns/item", runChannelMany, 1000000},
	"channel_many_64":     {"ns/item", runChannelMany, 2000000},
	"channel_many_1024":   {"ns/item", runChannelMany, 2000000},
	"channel_select_0":    {"ns/item", runChannelSelect, 1000000},
	"channel_select_64":   {"ns/item", runChannelSelect, 2000000},
	"channel_select_1024": {"ns/item", runChannelSelect, 2000000},
	"scope":               {"ns/scope", runScope, 1000000},
	"scope_cancel_1k":     {"ns/fiber", runScopeCancel, 1000},
	"scope_cancel_10k":    {"ns/fiber", runScopeCancel, 10000},
	"scope_cancel_100k":   {"ns/fiber", runScopeCancel, 100000},
}

// Further figures for the row's line, each as " NAME=FIGURE".
var details string

// What follows the last `_` of the row's name: 16 for producers_16.
func numberInName() int {
	number, _ := strconv.Atoi(strings.TrimSuffix(os.Args[1][strings.LastIndex(os.Args[1], "_")+1:], "k"))
	return number
}

func fail(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "bench-go: "+format+"\n", args...)
	os.Exit(1)
}

func main() {
	if len(os.Args) < 2 || len(os.Args) > 3 {
		fail("usage: bench-go ROW [SCALE]")
	}
	row, known := rows[os.Args[1]]
	if !known {
		fail("no row is called %q", os.Args[1])
	}
	count := row.count
	if len(os.Args) == 3 {
		scale, err := strconv.ParseFloat(os.Args[2], 64)
		if err != nil || !(scale > 0 && scale <= maxScale) {
			fail("SCALE must be a number above 0 and at most %d, not %q", maxScale, os.Args[2])
		}
		if count = int(float64(count) * scale); count == 0 {
			count = 1
		}
	}
	elapsed, done := row.run(count)
	figure := float64(elapsed) / float64(done)
	if strings.HasPrefix(row.unit, "CPU-us") {
		figure /= float64(time.Microsecond)
	}
	if strings.HasPrefix(row.unit, "us") { // a time, not a mean
		figure = float64(elapsed) / float64(time.Microsecond)
	}
	fmt.Printf("%s %.2f %s items=%d%s\n", os.Args[1], figure, row.unit, done, details)
}
