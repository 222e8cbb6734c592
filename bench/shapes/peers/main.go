// Usage: WORKERS=2 MILLISECONDS=15 go-shapes [SHAPE]...
//
// The work of ../main.c, in Go. The C files say what each shape does.
package main

import (
	"fmt"
	"log"
	"os"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

const (
	shortWork, mediumWork, longWork = 25, 100, 400
	batches                         = 200
)

type shape struct {
	name                           string
	part                           func(index int) int
	perWorker, size, rounds, least int
}

// Keeps its neighbours off a cache line.
type padding [64]byte

var trial struct {
	_                        padding
	n, workers, size, rounds int
	_                        padding
	unclaimed                atomic.Int64
	kept                     atomic.Uint64
	_                        padding
}

func check(ok bool, what string) {
	if !ok {
		log.Fatal("failed: ", what)
	}
}

//go:noinline
func claim() int {
	batch := trial.n/batches + 1
	return max(min(int(trial.unclaimed.Add(int64(-batch)))+batch, batch), 0)
}

// A loop over the run's operations is: for left := claim(); left > 0; left = next(left).
func next(left int) int {
	if left > 1 {
		return left - 1
	}
	return claim()
}

//go:noinline
func hashRounds(x uint64, rounds int) uint64 {
	for range rounds {
		x += 0x9e3779b97f4a7c15
		x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
		x = (x ^ x>>27) * 0x94d049bb133111eb
		x ^= x >> 31
	}
	return x
}

func work(state uint64, rounds int) uint64 {
	if rounds == 0 {
		return state
	}
	return hashRounds(state, rounds)
}

func keep(state uint64) { trial.kept.Store(state) }

func runParts(count int, part func(index int) int) int {
	var sum atomic.Int64
	var group sync.WaitGroup
	group.Add(count)
	for index := range count {
		go func() {
			sum.Add(int64(part(index)))
			group.Done()
		}()
	}
	group.Wait()
	return int(sum.Load())
}

func timeRun(chosen shape, n int) time.Duration {
	trial.n = n
	trial.unclaimed.Store(int64(n))
	start := time.Now()
	var done int
	if chosen.perWorker > 0 {
		done = runParts(chosen.perWorker*trial.workers, chosen.part)
	} else {
		done = chosen.part(0)
	}
	took := time.Since(start)
	check(done == n, chosen.name)
	return took
}

func measure(chosen shape) {
	goal := time.Duration(envOr("MILLISECONDS", 15)) * time.Millisecond
	trial.size, trial.rounds = chosen.size, chosen.rounds
	isWarm := false
	for n := chosen.least/8 + 1; ; {
		took := timeRun(chosen, n)
		if isWarm && took >= goal*2/3 {
			fmt.Printf("%s %.6g ns\n", chosen.name, float64(took)/float64(n))
			return
		}
		if isWarm = took >= goal/8; isWarm {
			n = max(int(float64(n)*float64(goal)/float64(took))+1, chosen.least)
			runtime.GC() // as Go's testing package does, so that a run pays only for its own garbage
		} else {
			n *= 4
		}
	}
}

func envOr(name string, fallback int) int {
	text, isSet := os.LookupEnv(name)
	if !isSet {
		return fallback
	}
	value, err := strconv.Atoi(text)
	check(err == nil && value > 0, name+" must be a positive integer")
	return value
}

func main() {
	log.SetFlags(0)
	trial.workers = envOr("WORKERS", 2)
	runtime.GOMAXPROCS(trial.workers)
	shapes := slices.Concat(taskShapes, chanShapes, syncShapes)
	if len(os.Args) == 1 {
		for _, each := range shapes {
			measure(each)
		}
	}
	for _, name := range os.Args[1:] {
		found := slices.IndexFunc(shapes, func(each shape) bool { return each.name == name })
		if found < 0 {
			log.Printf("no shape %q", name)
			os.Exit(3)
		}
		measure(shapes[found])
	}
}
