package main

import (
	"sync"
	"time"
)

const batch = 4

func workAlone(index int) int {
	state := uint64(index)
	for range trial.n {
		state = work(state, trial.rounds)
	}
	keep(state)
	return trial.n
}

var chains sync.WaitGroup

func extendChain(left int) {
	if left == 0 {
		chains.Done()
	} else {
		go extendChain(left - 1)
	}
}

func runChains(count int) int {
	chains.Add(count)
	for i := range count {
		go extendChain((trial.n + i) / count)
	}
	chains.Wait()
	return trial.n
}

func spawnSerial(int) int   { return runChains(1) }
func spawnParallel(int) int { return runChains(trial.workers) }

func spawnCapture(int) int {
	for range trial.n {
		var group sync.WaitGroup
		group.Add(batch)
		for k := range batch {
			go func() {
				check(k < batch, "a task has its argument")
				group.Done()
			}()
		}
		group.Wait()
	}
	return trial.n
}

func rally(tasks int) int {
	ping, pong, stop := make(chan int), make(chan int), make(chan int)
	return runParts(tasks, func(index int) (count int) {
		var state uint64
		switch index {
		case 0:
			for range trial.n {
				ping <- count
				state = work(state, trial.rounds)
				count = <-pong
				state = work(state, trial.rounds)
			}
			close(stop)
		case 1:
			for range trial.n {
				received := <-ping
				state = work(state, trial.rounds)
				pong <- received + 1
				state = work(state, trial.rounds)
			}
		default:
			for !tryReceive(stop) {
			}
		}
		keep(state)
		return count
	})
}

func chanSync(int) int    { return rally(2) }
func pingPongHog(int) int { return rally(2 + trial.workers) }

var epoch = time.Now() // time.Since reads one clock, and time.Now two

func spinFor(microseconds int) {
	for end := time.Since(epoch) + time.Duration(microseconds)*time.Microsecond; time.Since(epoch) < end; {
	}
}

func wakeSpinning(int) int {
	chans := [2]chan int{make(chan int), make(chan int)}
	return runParts(2, func(index int) (done int) {
		for step := range 2 * trial.n {
			if step%2 == index {
				spinFor(trial.size + 5)
				chans[step%2] <- index
			} else {
				spinFor(trial.size)
				done += <-chans[step%2]
			}
		}
		return done
	})
}

var taskShapes = []shape{
	{name: "work", part: workAlone, rounds: shortWork},
	{name: "spawn_serial", part: spawnSerial},
	{name: "spawn_parallel", part: spawnParallel},
	{name: "spawn_capture", part: spawnCapture},
	{name: "wake_spinning_0", part: wakeSpinning, size: 0},
	{name: "wake_spinning_10", part: wakeSpinning, size: 10},
	{name: "ping_pong_hog", part: pingPongHog, least: 200000},
	{name: "chan_sync", part: chanSync},
	{name: "chan_sync_work", part: chanSync, rounds: longWork},
}
