// The workloads that start tasks or make them wait.

package main

import (
	"context"
	"net"
	"os"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

func runSpawn(n int) {
	slots := slices.Repeat([]int{-1}, n)
	start := startWatch()
	runTasks(n, func(i int) { slots[i] = i })
	reportEach(start, n)
	for i, value := range slots {
		check(value == i, "slot")
	}
}

type future struct {
	ready sync.WaitGroup
	value int
}

func runFuture(n int) {
	n -= n % 100
	sum, start := 0, startWatch()
	for first := 0; first < n; first += 100 {
		var batch [100]*future
		for k := range batch {
			f, index := new(future), first+k
			f.ready.Add(1)
			go func() { f.value = index; f.ready.Done() }()
			batch[k] = f
		}
		for _, f := range batch {
			f.ready.Wait()
			sum += f.value
		}
	}
	reportEach(start, n)
	check(sum == n*(n-1)/2, "future")
}

func runYield(n int) {
	start := startWatch()
	runTasks(100, func(int) {
		for range n / 100 {
			runtime.Gosched()
		}
	})
	reportEach(start, n/100*100)
}

func runPingPong(n int) {
	ping, pong := make(chan int), make(chan int)
	counter, start := 0, startWatch()
	go func() {
		for range n {
			pong <- <-ping + 1
		}
	}()
	for range n {
		ping <- counter
		counter = <-pong
	}
	reportEach(start, n)
	check(counter == n, "pingpong")
}

func compute(d time.Duration) {
	for start := time.Now(); time.Since(start) < d; {
	}
}

func runPipeline(n int) {
	messages, start := make(chan int), startWatch()
	go func() {
		for i := range n {
			compute(20 * time.Microsecond)
			messages <- i
		}
	}()
	for i := range n {
		check(<-messages == i, "pipeline")
		compute(20 * time.Microsecond)
	}
	reportEach(start, n)
}

func runChan(n int) {
	messages, each := make(chan int, 128), n/4
	var total atomic.Int64
	start := startWatch()
	runTasks(8, func(id int) {
		sum := 0
		for i := range each {
			if id < 4 {
				messages <- i
			} else {
				sum += <-messages
			}
		}
		total.Add(int64(sum))
	})
	reportEach(start, each*4)
	check(int(total.Load()) == 2*each*(each-1), "chan")
}

// runChanArrays makes each batch one element, since Go has no call that moves several.
func runChanArrays(n int) {
	const size = 64
	batches, each := make(chan [size]int, 128/size), n/4/size*size
	var total atomic.Int64
	start := startWatch()
	runTasks(8, func(id int) {
		var batch [size]int
		sum := 0
		for first := 0; first < each; first += size {
			if id < 4 {
				for k := range batch {
					batch[k] = first + k
				}
				batches <- batch
			} else {
				for _, message := range <-batches {
					sum += message
				}
			}
		}
		total.Add(int64(sum))
	})
	reportEach(start, each*4)
	check(int(total.Load()) == 2*each*(each-1), "chan_arrays")
}

func runMutex(n int) {
	var mutex sync.Mutex
	counter, each, start := 0, n/64, startWatch()
	runTasks(64, func(int) {
		for range each {
			mutex.Lock()
			counter++
			mutex.Unlock()
		}
	})
	reportEach(start, each*64)
	check(counter == each*64, "mutex")
}

// runRequest makes a scope with a timeout for each request, and runs four small tasks in it.
func runRequest(n int) {
	sum, start := 0, startWatch()
	for request := range n {
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		var parts struct {
			sync.WaitGroup
			values [4]int
		}
		parts.Add(len(parts.values))
		for k := range parts.values {
			go func() {
				if ctx.Err() == nil {
					parts.values[k] = request + 1
				}
				parts.Done()
			}()
		}
		parts.Wait()
		cancel()
		for _, value := range parts.values {
			sum += value
		}
	}
	reportEach(start, n)
	check(sum == 2*n*(n+1), "request")
}

// receiveWithin reuses its caller's timer, which is cheaper than time.After.
func receiveWithin[T any](from <-chan T, timer *time.Timer, timeout time.Duration) (value T, ok bool) {
	timer.Reset(timeout)
	select {
	case value = <-from:
		return value, true
	case <-timer.C:
		return value, false
	}
}

func receiveInTime(from <-chan int, timer *time.Timer) int {
	value, ok := receiveWithin(from, timer, 10*time.Second)
	check(ok, "timed out")
	return value
}

func runTimedWait(n int) {
	ping, pong := make(chan int, 1), make(chan int, 1)
	counter, start := 0, startWatch()
	go func() {
		timer := time.NewTimer(time.Hour)
		for range n {
			pong <- receiveInTime(ping, timer) + 1
		}
	}()
	timer := time.NewTimer(time.Hour)
	for range n {
		ping <- counter
		counter = receiveInTime(pong, timer)
	}
	reportEach(start, 2*n)
	check(counter == n, "timed_wait")
}

type limiter interface {
	acquire()
	release()
	waitZero()
}

// A chanLimiter holds one empty element for each permit taken.
type chanLimiter chan struct{}

func newChanLimiter(limit int) limiter { return make(chanLimiter, limit) }
func (c chanLimiter) acquire()         { c <- struct{}{} }
func (c chanLimiter) release()         { <-c }

// waitZero is for when nothing else acquires. It yields until the channel is empty, since the usual
// way, taking every permit, costs time in proportion to the limit.
func (c chanLimiter) waitZero() {
	for len(c) > 0 {
		runtime.Gosched()
	}
}

// A lockLimiter keeps its gate locked for as long as every permit is taken.
type lockLimiter struct {
	gate, state  sync.Mutex
	limit, taken int
	idle         chan struct{} // closed when taken falls to zero; nil unless somebody waits for that
}

func newLockLimiter(limit int) limiter { return &lockLimiter{limit: limit} }

func (l *lockLimiter) acquire() {
	l.gate.Lock()
	l.state.Lock()
	if l.taken++; l.taken < l.limit {
		l.gate.Unlock()
	}
	l.state.Unlock()
}

func (l *lockLimiter) release() {
	l.state.Lock()
	if l.taken == l.limit {
		l.gate.Unlock()
	}
	if l.taken--; l.taken == 0 && l.idle != nil {
		close(l.idle)
		l.idle = nil
	}
	l.state.Unlock()
}

func (l *lockLimiter) waitZero() {
	l.state.Lock()
	if l.taken > 0 && l.idle == nil {
		l.idle = make(chan struct{})
	}
	idle := l.idle
	l.state.Unlock()
	if idle != nil {
		<-idle
	}
}

func runLimiter(newLimiter func(int) limiter) func(int) {
	return func(n int) {
		var inside atomic.Int32
		l, each, start := newLimiter(8), n/1000, startWatch()
		runTasks(1000, func(int) {
			for range each {
				l.acquire()
				check(inside.Add(1) <= 8, "over the limit")
				runtime.Gosched()
				inside.Add(-1)
				l.release()
			}
		})
		reportEach(start, each*1000)
	}
}

func runLimited(newLimiter func(int) limiter) func(int) {
	return func(n int) {
		limit := positiveOr(os.Getenv("LIMIT"), 1000)
		start := startWatch()
		l := newLimiter(limit)
		release := l.release // bound once, so that starting a task allocates no closure
		for range n {
			l.acquire()
			go release()
		}
		l.waitZero()
		reportEach(start, n)
	}
}

// Stop only marks a timer; the scheduler unlinks it later, and the collector frees it.
func runTimer(n int) {
	order, timers := make([]int, n), make([]*time.Timer, n)
	for i := range n {
		j := random(n+i, i+1)
		order[i], timers[i] = order[j], nil
		order[j] = i
	}
	fire := func() { check(false, "a timer fired") }
	start := startWatch()
	for i := range n {
		timers[i] = time.AfterFunc(time.Duration(10000+random(i, 60000))*time.Millisecond, fire)
	}
	for _, i := range order {
		check(timers[i].Stop(), "stop")
		timers[i] = nil
	}
	runtime.Gosched()
	reportEach(start, n)
}

func runSleep(n int) {
	late := slices.Repeat([]time.Duration{-1}, n*10)
	watch := startWatch()
	runTasks(n, func(task int) {
		for i := task * 10; i < task*10+10; i++ {
			span, start := time.Duration(1000+random(i, 19001))*time.Microsecond, time.Now()
			time.Sleep(span)
			late[i] = time.Since(start) - span
		}
	})
	_, cpu := watch.stop()
	reportPercentiles(late)
	report("_cpu", cpu/1e6, "ms")
}

func runPark(n int) {
	var arrived, event, finished sync.WaitGroup
	arrived.Add(n)
	event.Add(1)
	finished.Add(n)
	task := func() { arrived.Done(); event.Wait(); finished.Done() }
	before, start := statusBytes("VmRSS:", "VmPTE:"), startWatch()
	for range n {
		go task()
	}
	arrived.Wait()
	parked := statusBytes("VmRSS:", "VmPTE:")
	event.Done()
	finished.Wait()
	reportEach(start, n)
	report("_bytes", float64(parked-before)/float64(n), "bytes")
}

func runWake(n int) {
	delays := slices.Repeat([]time.Duration{-1}, n)
	var wg sync.WaitGroup
	wg.Add(n)
	watch := startWatch()
	for i := range n {
		time.Sleep(time.Millisecond)
		sent := time.Now()
		go func() { delays[i] = time.Since(sent); wg.Done() }()
	}
	wg.Wait()
	_, cpu := watch.stop()
	reportPercentiles(delays)
	report("_cpu", cpu/1e3/float64(n), "us")
}

func runBlocking(n int) {
	start := startWatch()
	runTasks(n, func(int) {
		for range 5 {
			left := syscall.NsecToTimespec(20e6)
			for syscall.Nanosleep(&left, &left) == syscall.EINTR {
			}
		}
	})
	reportMilliseconds(start)
}

func runHTTP(port int) {
	listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port))
	check(err == nil, err)
	for {
		conn, err := listener.Accept()
		check(err == nil, err)
		go serve(conn)
	}
}

var reply = []byte("HTTP/1.1 200 OK\r\nContent-Length: 13\r\n\r\nHello, World!")

func serve(conn net.Conn) {
	defer conn.Close()
	buffer, matched := make([]byte, 4096), 0
	for {
		length, err := conn.Read(buffer)
		if err != nil {
			return
		}
		for _, b := range buffer[:length] {
			switch b {
			case "\r\n\r\n"[matched]:
				matched++
			case '\r':
				matched = 1
			default:
				matched = 0
			}
			if matched == 4 {
				matched = 0
				if _, err := conn.Write(reply); err != nil {
					return
				}
			}
		}
	}
}
