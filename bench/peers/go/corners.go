// Uses of locks and channels that the fast paths do not favour. ../../workloads/corners.c has Skua's side.
package main

import (
	"runtime"
	"sync"
)

const sharers, writeEvery, pageWords, pageCapacity, selectCases, queueCapacity = 64, 100, 512, 16, 32, 16

func runMutexHeld(n int) {
	var mutex sync.Mutex
	value, each, start := 0, n/sharers, startWatch()
	runTasks(sharers, func(int) {
		for range each {
			mutex.Lock()
			seen := value
			runtime.Gosched()
			value = seen + 1
			mutex.Unlock()
		}
	})
	reportEach(start, each*sharers)
	check(value == each*sharers, "mutex_held")
}

func runMutexWork(n int) {
	var mutex sync.Mutex
	value, mixed, each, start := 0, uint64(0), n/sharers, startWatch()
	runTasks(sharers, func(i int) {
		hash := uint64(i)
		for range each {
			hash = churn(hash, 30)
			mutex.Lock()
			value++
			mixed ^= hash
			mutex.Unlock()
		}
	})
	reportEach(start, each*sharers)
	check(value == each*sharers, "mutex_work")
}

func runRWLock(n int) {
	var lock sync.RWMutex
	value, duplicate, each, start := 0, 0, n/sharers, startWatch()
	runTasks(sharers, func(int) {
		for left := each; left > 0; left-- {
			if left%writeEvery == 0 {
				lock.Lock()
				value++
				duplicate = value
				lock.Unlock()
			} else {
				lock.RLock()
				check(duplicate == value, "a reader saw half of a write")
				lock.RUnlock()
			}
		}
	})
	reportEach(start, each*sharers)
	check(value == each/writeEvery*sharers, "rwlock")
}

func runCond(n int) {
	var mutex sync.Mutex
	hasRoom, hasItems := sync.NewCond(&mutex), sync.NewCond(&mutex)
	length, each, start := 0, n/sharers, startWatch()
	runTasks(sharers, func(index int) {
		stuckAt, step, awaited, signalled := queueCapacity, 1, hasRoom, hasItems
		if index%2 == 1 {
			stuckAt, step, awaited, signalled = 0, -1, hasItems, hasRoom
		}
		for range each {
			mutex.Lock()
			for length == stuckAt {
				awaited.Wait()
			}
			length += step
			mutex.Unlock()
			signalled.Signal()
		}
	})
	reportEach(start, each*sharers)
	check(length == 0, "cond")
}

func runChanLarge(n int) {
	pages, start := make(chan [pageWords]int, pageCapacity), startWatch()
	runTasks(2, func(index int) {
		var page [pageWords]int
		for i := range n {
			if index == 0 {
				page[0], page[pageWords-1] = i, i
				pages <- page
			} else {
				page = <-pages
				check(page[0] == i && page[pageWords-1] == i, "chan_large")
			}
		}
	})
	reportEach(start, n)
}

// receiveAny spells out every case, since reflect.Select is slower.
func receiveAny(c *[selectCases]chan int) (value int) {
	select {
	case value = <-c[0]:
	case value = <-c[1]:
	case value = <-c[2]:
	case value = <-c[3]:
	case value = <-c[4]:
	case value = <-c[5]:
	case value = <-c[6]:
	case value = <-c[7]:
	case value = <-c[8]:
	case value = <-c[9]:
	case value = <-c[10]:
	case value = <-c[11]:
	case value = <-c[12]:
	case value = <-c[13]:
	case value = <-c[14]:
	case value = <-c[15]:
	case value = <-c[16]:
	case value = <-c[17]:
	case value = <-c[18]:
	case value = <-c[19]:
	case value = <-c[20]:
	case value = <-c[21]:
	case value = <-c[22]:
	case value = <-c[23]:
	case value = <-c[24]:
	case value = <-c[25]:
	case value = <-c[26]:
	case value = <-c[27]:
	case value = <-c[28]:
	case value = <-c[29]:
	case value = <-c[30]:
	case value = <-c[31]:
	}
	return value
}

func selectFrom(senders int) func(int) {
	return func(n int) {
		var chans [selectCases]chan int
		for i := range chans {
			chans[i] = make(chan int)
		}
		sum, start := 0, startWatch()
		runTasks(senders+1, func(index int) {
			if index == senders {
				for range n {
					sum += receiveAny(&chans)
				}
				return
			}
			for i := index; i < n; i += senders {
				chans[i%selectCases] <- i
			}
		})
		reportEach(start, n)
		check(sum == n*(n-1)/2, "select")
	}
}
