package main

import "sync"

var shared struct {
	_      padding
	mutex  sync.Mutex
	count  int
	_      padding
	rwlock sync.RWMutex
	_      padding
	group  sync.WaitGroup
	_      padding
	once   sync.Once
	_      padding
}

// A lock escapes to the heap, where it could share a cache line with another task's.
type padded[T any] struct {
	own T
	_   [2]padding
}

func runCounting(part func(int) int) int {
	shared.count = 0
	unlocked := runParts(trial.size*trial.workers, part)
	return unlocked + shared.count
}

func mutexUncontended(int) (done int) {
	own := &new(padded[sync.Mutex]).own
	for left := claim(); left > 0; left = next(left) {
		own.Lock()
		done++
		own.Unlock()
	}
	return done
}

func mutex(int) int {
	rounds := trial.rounds
	return runCounting(func(int) int {
		var state uint64
		for left := claim(); left > 0; left = next(left) {
			shared.mutex.Lock()
			shared.count++
			shared.mutex.Unlock()
			state = work(state, rounds)
		}
		keep(state)
		return 0
	})
}

func mutexNoSpin(int) int {
	return runCounting(func(int) (done int) {
		var state uint64
		reply, step := make(chan int), 0
		for left := claim(); left > 0; left = next(left) {
			if step%4 == 0 {
				shared.mutex.Lock()
				shared.count++
				shared.mutex.Unlock()
			} else {
				state = work(state, trial.rounds)
				done += askATask(reply)
			}
			step++
		}
		keep(state)
		return done
	})
}

func rwlockUncontended(int) (done int) {
	own := &new(padded[sync.RWMutex]).own
	for left := claim(); left > 0; left = next(left) {
		own.RLock()
		own.RLock()
		own.RUnlock()
		own.RUnlock()
		own.Lock()
		done++
		own.Unlock()
	}
	return done
}

func rwlock(int) (done int) {
	var state uint64
	rounds, untilWrite := trial.rounds, trial.size
	for left := claim(); left > 0; left = next(left) {
		if untilWrite--; untilWrite == 0 {
			untilWrite = trial.size
			shared.rwlock.Lock()
			shared.rwlock.Unlock()
		} else {
			shared.rwlock.RLock()
			state = work(state, rounds)
			shared.rwlock.RUnlock()
		}
		done++
	}
	keep(state)
	return done
}

func waitgroupUncontended(int) (done int) {
	own := &new(padded[sync.WaitGroup]).own
	for left := claim(); left > 0; left = next(left) {
		own.Add(1)
		own.Done()
		own.Wait()
		done++
	}
	return done
}

func waitgroupAddDone(int) (done int) {
	var state uint64
	rounds := trial.rounds
	for left := claim(); left > 0; left = next(left) {
		shared.group.Add(1)
		state = work(state, rounds)
		shared.group.Done()
		done++
	}
	keep(state)
	return done
}

func waitgroupWait(int) (done int) {
	var state uint64
	rounds := trial.rounds
	for left := claim(); left > 0; left = next(left) {
		shared.group.Wait()
		done++
		state = work(state, rounds)
	}
	keep(state)
	return done
}

func waitgroupActuallyWait(int) (done int) {
	for left := claim(); left > 0; left = next(left) {
		var own sync.WaitGroup
		own.Add(1)
		go func() { own.Done() }()
		own.Wait()
		done++
	}
	return done
}

func cond(int) int {
	shared.count = 0
	everyone := sync.NewCond(&shared.mutex)
	return runParts(trial.size+1, func(int) (broadcasts int) {
		for range trial.n {
			shared.mutex.Lock()
			if shared.count++; shared.count > trial.size {
				shared.count = 0
				everyone.Broadcast()
				broadcasts++
			} else {
				everyone.Wait()
			}
			shared.mutex.Unlock()
		}
		return broadcasts
	})
}

var hasRun bool

func initialise() {
	check(!hasRun, "the initialiser runs once")
	hasRun = true
}

func once(int) (done int) {
	for left := claim(); left > 0; left = next(left) {
		shared.once.Do(initialise)
		done++
	}
	return done
}

var syncShapes = []shape{
	{name: "mutex_uncontended", part: mutexUncontended, perWorker: 1},
	{name: "mutex", part: mutex, size: 1},
	{name: "mutex_slack", part: mutex, size: 10},
	{name: "mutex_work", part: mutex, size: 1, rounds: shortWork},
	{name: "mutex_work_slack", part: mutex, size: 10, rounds: shortWork},
	{name: "mutex_no_spin", part: mutexNoSpin, size: 4, rounds: mediumWork},
	{name: "mutex_spin", part: mutex, size: 1, rounds: longWork},
	{name: "rwlock_uncontended", part: rwlockUncontended, perWorker: 1},
	{name: "rwlock_write_10", part: rwlock, perWorker: 1, size: 10},
	{name: "rwlock_write_100", part: rwlock, perWorker: 1, size: 100},
	{name: "rwlock_work_write_10", part: rwlock, perWorker: 1, size: 10, rounds: shortWork},
	{name: "rwlock_work_write_100", part: rwlock, perWorker: 1, size: 100, rounds: shortWork},
	{name: "waitgroup_uncontended", part: waitgroupUncontended, perWorker: 1},
	{name: "waitgroup_add_done", part: waitgroupAddDone, perWorker: 1},
	{name: "waitgroup_add_done_work", part: waitgroupAddDone, perWorker: 1, rounds: shortWork},
	{name: "waitgroup_wait", part: waitgroupWait, perWorker: 1},
	{name: "waitgroup_wait_work", part: waitgroupWait, perWorker: 1, rounds: shortWork},
	{name: "waitgroup_actually_wait", part: waitgroupActuallyWait, perWorker: 1},
	{name: "cond_1", part: cond, size: 1},
	{name: "cond_4", part: cond, size: 4},
	{name: "cond_32", part: cond, size: 32},
	{name: "once", part: once, perWorker: 1},
}
