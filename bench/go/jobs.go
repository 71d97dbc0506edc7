// The counterpart of ../native/jobs.c: a channel of jobs, and a map of them by UUID. Random bytes
// are read in bulk, ids stay binary, and a running job's state is atomic, so it takes no lock.
package main

import (
	"crypto/rand"
	"sync"
	"sync/atomic"
	"time"
)

const (
	jobWidth    = 2
	jobCapacity = 1024
	jobsKept    = 10000
	lookBack    = 512
)

type jobState int32

const (
	jobUnknown jobState = iota
	jobWaiting
	jobRunning
	jobCompleted
	jobFailed
)

type uuid [16]byte

type order struct{ number, total int }

type job struct {
	id          uuid
	steps       []func(*order) error
	params      *order
	state, step atomic.Int32
	err         error // read only once the state is jobFailed
}

type dispatcher struct {
	queue   chan *job
	workers sync.WaitGroup

	lock     sync.Mutex // guards the rest
	jobs     map[uuid]*job
	kept     [jobsKept]*job
	finished int
	random   [128 * len(uuid{})]byte
	unused   []byte
}

func newDispatcher() *dispatcher {
	d := &dispatcher{queue: make(chan *job, jobCapacity), jobs: make(map[uuid]*job, 2*jobsKept)}
	d.workers.Add(jobWidth)
	for i := 0; i < jobWidth; i++ {
		go func() {
			for j := range d.queue {
				j.run()
				d.retire(j)
			}
			d.workers.Done()
		}()
	}
	return d
}

func (j *job) run() {
	j.state.Store(int32(jobRunning))
	for _, step := range j.steps {
		if j.err = step(j.params); j.err != nil {
			j.state.Store(int32(jobFailed))
			return
		}
		j.step.Add(1)
	}
	j.state.Store(int32(jobCompleted))
}

func (d *dispatcher) retire(j *job) {
	d.lock.Lock()
	slot := &d.kept[d.finished%jobsKept]
	if *slot != nil {
		delete(d.jobs, (*slot).id)
	}
	*slot = j
	d.finished++
	d.lock.Unlock()
}

func (d *dispatcher) submit(steps []func(*order) error, params *order) uuid {
	j := &job{steps: steps, params: params}
	j.state.Store(int32(jobWaiting))
	d.lock.Lock()
	if len(d.unused) == 0 {
		d.unused = d.random[:]
		if _, err := rand.Read(d.unused); err != nil {
			fail("no random bytes: %v", err)
		}
	}
	d.unused = d.unused[copy(j.id[:], d.unused):]
	j.id[6] = j.id[6]&0x0f | 0x40
	j.id[8] = j.id[8]&0x3f | 0x80
	d.jobs[j.id] = j
	d.lock.Unlock()
	d.queue <- j
	return j.id
}

func (d *dispatcher) lookup(id uuid) (state jobState, step int) {
	d.lock.Lock()
	j := d.jobs[id]
	d.lock.Unlock()
	if j == nil {
		return jobUnknown, 0
	}
	return jobState(j.state.Load()), int(j.step.Load())
}

func runJobs(count int) (time.Duration, int) {
	steps := []func(*order) error{
		func(o *order) error { o.total += o.number; return nil },
		func(o *order) error { o.total *= 3; return nil },
		func(o *order) error { o.total++; return nil },
	}
	orders := make([]order, count)
	for i := range orders {
		orders[i].number = i
	}
	d := newDispatcher()

	var recent [lookBack]uuid
	forgotten := 0
	start := time.Now()
	for i := range orders {
		slot := &recent[i%lookBack]
		earlier := *slot
		*slot = d.submit(steps, &orders[i])
		if i >= lookBack {
			if state, _ := d.lookup(earlier); state == jobUnknown {
				forgotten++
			}
		}
	}
	close(d.queue)
	d.workers.Wait()
	elapsed := time.Since(start)

	for i, o := range orders {
		if o.total != i*3+1 {
			fail("job %d did not run its steps once, in order", i)
		}
	}
	if d.finished != count || forgotten != 0 {
		fail("%d jobs finished, and %d look-ups found no job", d.finished, forgotten)
	}
	return elapsed, count
}
