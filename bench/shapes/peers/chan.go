package main

import "time"

const burst, crowd = 100, 1000

func tryReceive(c chan int) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func makeChan(int) int {
	var made any
	if trial.size == 8 {
		for range trial.n {
			made = make(chan int, 8)
		}
	} else {
		for range trial.n {
			made = make(chan [40]byte, 8)
		}
	}
	check(made != nil, "a channel was made")
	return trial.n
}

func chanCreation(int) (done int) {
	for left := claim(); left > 0; left = next(left) {
		c := make(chan int, 1)
		c <- 1
		done += <-c
	}
	return done
}

func askATask(reply chan int) int {
	go func() { reply <- 1 }()
	return <-reply
}

func chanCreationTask(int) (done int) {
	for left := claim(); left > 0; left = next(left) {
		done += askATask(make(chan int))
	}
	return done
}

func pollFor(c chan int, isReady bool) int {
	return runParts(trial.workers, func(int) (done int) {
		for left := claim(); left > 0; left = next(left) {
			if tryReceive(c) == isReady {
				done++
			}
		}
		return done
	})
}

func chanNonblocking(int) int { return pollFor(make(chan int), false) }

func chanClosed(int) int {
	c := make(chan int)
	close(c)
	return pollFor(c, true)
}

func fillAndDrain(c chan int) int {
	sum := 0
	for left := claim(); left > 0; left = next(left) {
		for range burst {
			c <- 1
		}
		for range burst {
			sum += <-c
		}
	}
	return sum / burst
}

func chanUncontended(int) int { return fillAndDrain(make(chan int, burst)) }

func chanContended(int) int {
	c := make(chan int, burst*trial.workers)
	return runParts(trial.workers, func(int) int { return fillAndDrain(c) })
}

func chanSemaphore(int) int {
	c := make(chan struct{}, trial.workers)
	return runParts(trial.workers, func(int) (done int) {
		for left := claim(); left > 0; left = next(left) {
			c <- struct{}{}
			<-c
			done++
		}
		return done
	})
}

func prodCons(int) int {
	c, rounds := make(chan int, trial.size), trial.rounds
	return runParts(2*trial.workers, func(index int) (done int) {
		var state uint64
		if index%2 == 0 {
			for left := claim(); left > 0; left = next(left) {
				state = work(state, rounds)
				c <- 1
			}
			c <- 0
		} else {
			for ; <-c != 0; done++ {
				state = work(state, rounds)
			}
		}
		keep(state)
		return done
	})
}

func selectProdCons(int) int {
	c, stop, rounds := make(chan int, trial.size), make(chan int), trial.rounds
	return runParts(2*trial.workers, func(index int) (done int) {
		var state uint64
		timeout := time.After(time.Hour)
		if index%2 == 0 {
			for left := claim(); left > 0; left = next(left) {
				state = work(state, rounds)
				select {
				case c <- 1:
				case <-stop:
				case <-timeout:
				}
			}
			c <- 0
		} else {
			for ; ; done++ {
				value := 0
				select {
				case value = <-c:
				case <-stop:
				case <-timeout:
				}
				if value == 0 {
					break
				}
				state = work(state, rounds)
			}
		}
		keep(state)
		return done
	})
}

func moveTokens(first, second chan int) (done int) {
	first <- 1
	for left := claim(); left > 0; left = next(left) {
		var value int
		select {
		case value = <-first:
			second <- value
		case value = <-second:
			first <- value
		}
		done += value
	}
	return done
}

func selectUncontended(int) int { return moveTokens(make(chan int, 1), make(chan int, 1)) }

func selectAsyncContended(int) int {
	first, second := make(chan int, trial.workers), make(chan int, trial.workers)
	return runParts(trial.workers, func(int) int { return moveTokens(first, second) })
}

func selectSyncContended(int) int {
	a, b, c, stop := make(chan int), make(chan int), make(chan int), make(chan int)
	receiveFromAny := func(int) (done int) {
		for left := claim(); left > 0; left = next(left) {
			var value int
			select {
			case value = <-a:
			case value = <-b:
			case value = <-c:
			}
			done += value
		}
		return done
	}
	return runParts(1+trial.workers, func(index int) int {
		if index == 0 {
			defer close(stop)
			return runParts(trial.workers, receiveFromAny)
		}
		for {
			select {
			case a <- 1:
			case b <- 1:
			case c <- 1:
			case <-stop:
				return 0
			}
		}
	})
}

func trySend(c chan int) bool {
	select {
	case c <- 0:
		return true
	default:
		return false
	}
}

func selectNonblocking(int) int {
	a, b, empty, full := make(chan int), make(chan int), make(chan int, 1), make(chan int, 1)
	full <- 0
	return runParts(trial.workers, func(int) (done int) {
		for left := claim(); left > 0; left = next(left) {
			if !tryReceive(a) && !trySend(b) && !tryReceive(empty) && !trySend(full) {
				done++
			}
		}
		return done
	})
}

func chanPopular(int) int {
	silent, inboxes := make(chan int), make([]chan int, crowd)
	for k := range inboxes {
		inboxes[k] = make(chan int)
	}
	return runParts(crowd+1, func(index int) (done int) {
		if index == crowd {
			for range trial.n {
				for _, inbox := range inboxes {
					inbox <- 1
				}
			}
			return 0
		}
		inbox := inboxes[index]
		for range trial.n {
			select {
			case <-silent:
			case <-inbox:
				done++
			}
		}
		return done
	}) / crowd
}

var chanShapes = []shape{
	{name: "make_chan_8", part: makeChan, size: 8},
	{name: "make_chan_40", part: makeChan, size: 40},
	{name: "chan_creation", part: chanCreation, perWorker: 1},
	{name: "chan_creation_task", part: chanCreationTask, perWorker: 1},
	{name: "chan_nonblocking", part: chanNonblocking},
	{name: "chan_closed", part: chanClosed},
	{name: "chan_uncontended", part: chanUncontended, perWorker: 1},
	{name: "chan_contended", part: chanContended},
	{name: "chan_semaphore", part: chanSemaphore},
	{name: "chan_popular", part: chanPopular},
	{name: "prod_cons_0", part: prodCons, size: 0},
	{name: "prod_cons_10", part: prodCons, size: 10},
	{name: "prod_cons_100", part: prodCons, size: 100},
	{name: "prod_cons_work_0", part: prodCons, size: 0, rounds: shortWork},
	{name: "prod_cons_work_10", part: prodCons, size: 10, rounds: shortWork},
	{name: "prod_cons_work_100", part: prodCons, size: 100, rounds: shortWork},
	{name: "select_uncontended", part: selectUncontended, perWorker: 1},
	{name: "select_sync_contended", part: selectSyncContended},
	{name: "select_async_contended", part: selectAsyncContended},
	{name: "select_nonblocking", part: selectNonblocking},
	{name: "select_prod_cons", part: selectProdCons, size: 128, rounds: shortWork},
}
