// The limiter study in Go: the experiments of ../study.c on the two usual styles. It prints its figures as JSON.
//
//	WORKERS=2 go-limiters chan0|chan8|lock alone|tasks MAX CONTENDERS
package main

import (
	"encoding/json"
	"log"
	"os"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

const pairs, room, sampleEvery, maxSamples = 1_000_000, 8, 16, 1 << 20

type limiter interface {
	add()
	done()
	count() int
}

type chanLimiter[Token any] chan Token

func (c chanLimiter[Token]) add()       { var token Token; c <- token }
func (c chanLimiter[Token]) done()      { <-c }
func (c chanLimiter[Token]) count() int { return len(c) }

// The same protocol as ../lock.c.
type lockLimiter struct {
	gate, data sync.Mutex
	taken, max int
	isClosed   bool
}

func (l *lockLimiter) add() {
	for entered := false; !entered; {
		l.gate.Lock()
		l.data.Lock()
		if entered = l.taken < l.max; entered {
			l.taken++
		}
		if l.isClosed = l.taken >= l.max; !l.isClosed {
			l.gate.Unlock()
		}
		l.data.Unlock()
	}
}

func (l *lockLimiter) openIfRoom() {
	if l.isClosed && l.taken < l.max {
		l.isClosed = false
		l.gate.Unlock()
	}
}

func (l *lockLimiter) done() {
	l.data.Lock()
	l.taken = max(l.taken-1, 0)
	l.openIfRoom()
	l.data.Unlock()
}

func (l *lockLimiter) setMax(limit int) {
	l.data.Lock()
	l.max = limit
	l.openIfRoom()
	l.data.Unlock()
}

func (l *lockLimiter) count() int {
	l.data.Lock()
	defer l.data.Unlock()
	return l.taken
}

var styles = map[string]func(limit int) limiter{
	"chan0": func(limit int) limiter { return make(chanLimiter[struct{}], limit) },
	"chan8": func(limit int) limiter { return make(chanLimiter[uint64], limit) },
	"lock":  func(limit int) limiter { return &lockLimiter{max: limit} },
}

var figures = map[string]float64{}

func fill(l limiter, permits int) {
	for range permits {
		l.add()
	}
}

func giveBack(l limiter, permits int) {
	for range permits {
		l.done()
	}
}

func expectCount(l limiter, count int) {
	if l.count() != count {
		log.Fatal("failed: the count")
	}
}

func timeEach(step func()) float64 {
	for batch := 1; ; batch *= 2 {
		start := time.Now()
		for range batch {
			step()
		}
		if elapsed := time.Since(start); elapsed >= 5*time.Millisecond {
			return float64(elapsed) / float64(batch)
		}
	}
}

func alone(create func(int) limiter, limit int) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	l := create(limit)
	fill(l, limit)
	runtime.ReadMemStats(&after)
	figures["bytes"] = float64(after.TotalAlloc - before.TotalAlloc)
	expectCount(l, limit)
	if resizable, ok := l.(*lockLimiter); ok {
		figures["resize"] = timeEach(func() { resizable.setMax(limit + 1); resizable.setMax(limit) }) / 2
	}
	giveBack(l, limit)

	start := time.Now()
	for range pairs / limit {
		fill(l, limit)
		giveBack(l, limit)
	}
	figures["pair"] = float64(time.Since(start)) / pairs
	expectCount(l, 0)
	figures["create"] = timeEach(func() { create(limit) })
}

type contest struct {
	samples          []time.Duration // nil: waits are not timed
	turns            []int
	worst            []time.Duration
	start            time.Duration
	stop             atomic.Bool
	_                [64]byte
	arrived, sampled atomic.Int64
}

var epoch = time.Now()

func (c *contest) contend(l limiter, index int) {
	var asked, worst time.Duration
	turns, samples := 0, c.samples
	c.arrived.Add(1)
	for ; ; turns++ {
		if samples != nil {
			asked = time.Since(epoch)
		}
		l.add()
		if samples != nil {
			wait := time.Since(epoch) - max(asked, c.start)
			if (turns+index)%sampleEvery == 0 {
				if slot := c.sampled.Add(1) - 1; slot < maxSamples {
					samples[slot] = wait
				}
			}
			worst = max(worst, wait)
		}
		runtime.Gosched()
		l.done()
		if c.stop.Load() {
			break
		}
	}
	c.turns[index], c.worst[index] = turns, worst
}

func (c *contest) hold(l limiter, limit, count int) time.Duration {
	var finished sync.WaitGroup
	c.turns, c.worst = make([]int, count), make([]time.Duration, count)
	fill(l, limit)
	finished.Add(count)
	for i := range count {
		go func() { c.contend(l, i); finished.Done() }()
	}
	for time.Sleep(time.Millisecond); c.arrived.Load() < int64(count); {
		time.Sleep(time.Millisecond)
	}
	expectCount(l, limit)

	c.start = time.Since(epoch)
	giveBack(l, min(limit, room))
	time.Sleep(time.Duration(20+count/100) * time.Millisecond)
	c.stop.Store(true)
	elapsed := time.Since(epoch) - c.start
	finished.Wait()
	expectCount(l, limit-min(limit, room))
	return elapsed
}

func tasks(create func(int) limiter, limit, count int) {
	timed := contest{samples: make([]time.Duration, maxSamples)}
	for i := range timed.samples {
		timed.samples[i] = -1 // takes the page faults now
	}
	timed.hold(create(limit), limit, count)
	waits := timed.samples[:min(timed.sampled.Load(), maxSamples)]
	slices.Sort(waits)
	figures["p50"] = float64(waits[len(waits)/2]) / 1e3
	figures["p99"] = float64(waits[len(waits)*99/100]) / 1e3
	figures["worst"] = float64(slices.Max(timed.worst)) / 1e3

	var plain contest
	var turns, squares float64
	elapsed := plain.hold(create(limit), limit, count)
	for _, each := range plain.turns {
		turns += float64(each)
		squares += float64(each) * float64(each)
	}
	figures["turn"] = float64(elapsed) / turns
	figures["fairness"] = turns * turns / squares / float64(count)
}

func positive(text string) int {
	n, err := strconv.Atoi(text)
	if err != nil || n <= 0 {
		log.Fatalf("%q is not a positive integer", text)
	}
	return n
}

func main() {
	if len(os.Args) != 5 || styles[os.Args[1]] == nil || os.Args[2] != "alone" && os.Args[2] != "tasks" {
		log.Fatal("usage: WORKERS=2 go-limiters chan0|chan8|lock alone|tasks MAX CONTENDERS")
	}
	runtime.GOMAXPROCS(positive(os.Getenv("WORKERS")))
	if create, limit := styles[os.Args[1]], positive(os.Args[3]); os.Args[2] == "alone" {
		alone(create, limit)
	} else {
		tasks(create, limit, positive(os.Args[4]))
	}
	if err := json.NewEncoder(os.Stdout).Encode(figures); err != nil {
		log.Fatal(err)
	}
}
