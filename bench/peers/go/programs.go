// The whole programs. bench/programs has their definitions.

package main

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

func insertionSort(keys []uint64) {
	for i := 1; i < len(keys); i++ {
		key, j := keys[i], i
		for ; j > 0 && keys[j-1] > key; j-- {
			keys[j] = keys[j-1]
		}
		keys[j] = key
	}
}

func partition(keys []uint64) int {
	last := len(keys) - 1
	keys[last/2], keys[last] = keys[last], keys[last/2]
	pivot, below := keys[last], 0
	for i, key := range keys[:last] {
		keys[i], keys[below] = keys[below], key
		step := 0 // in this form the compiler emits no branch
		if key < pivot {
			step = 1
		}
		below += step
	}
	keys[last], keys[below] = keys[below], pivot
	return below
}

func quicksort(keys []uint64, wg *sync.WaitGroup) {
	if len(keys) <= 16 {
		insertionSort(keys)
		return
	}
	middle := partition(keys)
	left := keys[:middle]
	if len(keys) > 2048 {
		wg.Add(1)
		go func() { quicksort(left, wg); wg.Done() }()
	} else {
		quicksort(left, wg)
	}
	quicksort(keys[middle+1:], wg)
}

func runSort(n int) {
	keys, sum := make([]uint64, n), uint64(0)
	for i := range keys {
		keys[i] = splitmix64(uint64(i))
		sum += keys[i]
	}
	var wg sync.WaitGroup
	start := startWatch()
	quicksort(keys, &wg)
	wg.Wait()
	reportMilliseconds(start)
	for _, key := range keys {
		sum -= key
	}
	check(sum == 0 && slices.IsSorted(keys), "sort")
}

const block = 64

func newMatrix(n, seed int) []float64 {
	matrix := make([]float64, n*n)
	for i := range matrix {
		matrix[i] = float64(random(seed+i, 8))
	}
	return matrix
}

func timesVector(matrix, vector []float64) []float64 {
	product := make([]float64, len(vector))
	for i, value := range matrix {
		product[i/len(vector)] += value * vector[i%len(vector)]
	}
	return product
}

// addScaled is a function of its own so that its loop keeps everything in registers.
//
//go:noinline
func addScaled(to, from []float64, scale float64) {
	from = from[:len(to)]
	for j := range to {
		to[j] += scale * from[j]
	}
}

func runMatmul(n int) {
	a, b, c := newMatrix(n, 0), newMatrix(n, n*n), slices.Repeat([]float64{-1}, n*n)
	start := startWatch()
	runTasks((n+block-1)/block, func(band int) {
		top, bottom := band*block, min(band*block+block, n)
		clear(c[top*n : bottom*n])
		for left := 0; left < n; left += block {
			right := min(left+block, n)
			for first := 0; first < n; first += block {
				for i := top; i < bottom; i++ {
					for k := first; k < min(first+block, n); k++ {
						addScaled(c[i*n+left:i*n+right], b[k*n+left:], a[i*n+k])
					}
				}
			}
		}
	})
	reportMilliseconds(start)
	probe := make([]float64, n)
	for i := range probe {
		probe[i] = float64(i + 1)
	}
	check(slices.Equal(timesVector(c, probe), timesVector(a, timesVector(b, probe))), "matmul")
}

const cells = 65536

func newRod() []uint32 {
	rod := make([]uint32, cells+2)
	for i := range rod {
		rod[i] = uint32(random(i, 1<<30))
	}
	return rod
}

func diffuse(from, to []uint32, begin, end int) {
	to = to[begin+1 : end+1]
	left, middle, right := from[begin:][:len(to)], from[begin+1:][:len(to)], from[begin+2:][:len(to)]
	for i := range to {
		to[i] = (left[i] + 2*middle[i] + right[i]) / 4
	}
}

// runStencil starts one goroutine for each processor and step, which is cheaper than one for each grain.
func runStencil(n int) {
	from, to, parts := newRod(), newRod(), runtime.GOMAXPROCS(0)
	start := startWatch()
	for range n {
		runTasks(parts, func(part int) { diffuse(from, to, cells*part/parts, cells*(part+1)/parts) })
		from, to = to, from
	}
	reportMilliseconds(start)
	want, spare := newRod(), newRod()
	for range n {
		diffuse(want, spare, 0, cells)
		want, spare = spare, want
	}
	check(slices.Equal(from, want), "stencil")
}

func churn(value uint64, rounds int) uint64 {
	for range rounds {
		value = splitmix64(value)
	}
	return value
}

func runStages(n int) {
	stageRounds, total := []int{10, 50, 400, 20, 200, 10, 100, 30}, 0
	start := startWatch()
	source := make(chan uint64, 16)
	go func() {
		for i := range n {
			source <- uint64(i)
		}
		close(source)
	}()
	last := source
	for _, rounds := range stageRounds {
		in, out := last, make(chan uint64, 16)
		go func() {
			for value := range in {
				out <- churn(value, rounds)
			}
			close(out)
		}()
		last, total = out, total+rounds
	}
	results := make([]uint64, 0, n)
	for value := range last {
		results = append(results, value)
	}
	reportMilliseconds(start)
	check(len(results) == n, "stages")
	for i := 0; i < n; i += 16 {
		check(results[i] == churn(uint64(i), total), "stages")
	}
}

func runBroadcast(n int) {
	const actors = 64
	var inboxes [2][actors]chan int
	var total atomic.Int64
	start := startWatch()
	for topic := range inboxes {
		for actor := range actors {
			inboxes[topic][actor] = make(chan int, 8)
		}
		go func() {
			for message := 1; message <= n; message++ {
				for _, inbox := range &inboxes[topic] {
					inbox <- message
				}
			}
			for _, inbox := range &inboxes[topic] {
				close(inbox)
			}
		}()
	}
	runTasks(actors, func(actor int) {
		first, second, sum := inboxes[0][actor], inboxes[1][actor], 0
		for first != nil || second != nil {
			select {
			case message, open := <-first:
				if sum += message; !open {
					first = nil
				}
			case message, open := <-second:
				if sum += message; !open {
					second = nil
				}
			}
		}
		total.Add(int64(sum))
	})
	reportMilliseconds(start)
	check(int(total.Load()) == actors*n*(n+1), "broadcast")
}

const clients, callsPerRequest = 200, 8

func isStuck(call int) bool { return call%(199*callsPerRequest) == 0 }

func fanOut(request int) (sum uint64) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Millisecond)
	defer cancel()
	var calls struct {
		sync.WaitGroup
		answers [callsPerRequest]uint64
	}
	calls.Add(callsPerRequest)
	for k := range callsPerRequest {
		go func() {
			if call := request*callsPerRequest + k; isStuck(call) {
				<-ctx.Done()
			} else {
				runtime.Gosched()
				calls.answers[k] = churn(uint64(call), 20)
			}
			calls.Done()
		}()
	}
	calls.Wait()
	for _, answer := range calls.answers {
		sum += answer
	}
	return sum
}

func runFanout(n int) {
	var total atomic.Uint64
	start := startWatch()
	runTasks(clients, func(client int) {
		sum := uint64(0)
		for request := client; request < n; request += clients {
			sum += fanOut(request)
		}
		total.Add(sum)
	})
	reportMilliseconds(start)
	want := uint64(0)
	for call := range n * callsPerRequest {
		if !isStuck(call) {
			want += churn(uint64(call), 20)
		}
	}
	check(total.Load() == want, "fanout")
}

func isPrime(number int) bool {
	for divisor := 2; divisor*divisor <= number; divisor++ {
		if number%divisor == 0 {
			return false
		}
	}
	return true
}

func runSieve(n int) {
	var filters sync.WaitGroup
	var sum atomic.Int64
	var filter func(input <-chan int)
	filter = func(input <-chan int) {
		defer filters.Done()
		prime, open := <-input
		if !open {
			return
		}
		sum.Add(int64(prime))
		output := make(chan int)
		filters.Add(1)
		go filter(output)
		for number := range input {
			if number%prime != 0 {
				output <- number
			}
		}
		close(output)
	}
	start := startWatch()
	numbers := make(chan int)
	filters.Add(1)
	go filter(numbers)
	for number := 2; number <= n; number++ {
		numbers <- number
	}
	close(numbers)
	filters.Wait()
	reportMilliseconds(start)
	expected := 0
	for number := 2; number <= n; number++ {
		if isPrime(number) {
			expected += number
		}
	}
	check(int(sum.Load()) == expected, "sieve")
}

func runService(n int) {
	const servers, callers, rounds = 8, 256, 5
	type request struct {
		question uint64
		reply    chan<- uint64
	}
	var total atomic.Uint64
	start := startWatch()
	requests, quit := make(chan request, 64), make(chan struct{})
	for range servers {
		go func() {
			for {
				select {
				case next := <-requests:
					next.reply <- churn(next.question, rounds)
				case <-quit:
					return
				}
			}
		}()
	}
	runTasks(callers, func(client int) {
		reply, sum := make(chan uint64, 1), uint64(0)
		for question := client; question < n; question += callers {
			requests <- request{uint64(question), reply}
			sum += <-reply
		}
		total.Add(sum)
	})
	close(quit)
	reportMilliseconds(start)
	expected := uint64(0)
	for question := range n {
		expected += churn(uint64(question), rounds)
	}
	check(total.Load() == expected, "service")
}

const cacheShards, cacheSlots, cacheRounds = 256, 64, 30

type slot struct{ key, value uint64 }

type shard struct {
	sync.Mutex
	slots [cacheSlots]slot
	_     [56]byte // to a whole number of cache lines
}

func keyOf(lookup int) uint64 { return 1 + splitmix64(uint64(lookup))%20000 }

func lookUp(shards *[cacheShards]shard, key uint64) uint64 {
	home := &shards[key%cacheShards]
	place := &home.slots[key/cacheShards%cacheSlots]
	home.Lock()
	found := *place
	home.Unlock()
	if found.key == key {
		return found.value
	}
	made := slot{key, churn(key, cacheRounds)}
	home.Lock()
	*place = made
	home.Unlock()
	return made.value
}

func runCache(n int) {
	const readers = 128
	var total atomic.Uint64
	shards := new([cacheShards]shard)
	clear(shards[:]) // takes its page faults
	start := startWatch()
	runTasks(readers, func(client int) {
		sum := uint64(0)
		for i := client; i < n; i += readers {
			sum += lookUp(shards, keyOf(i))
		}
		total.Add(sum)
	})
	reportMilliseconds(start)
	expected := uint64(0)
	for i := range n {
		expected += churn(keyOf(i), cacheRounds)
	}
	check(total.Load() == expected, "cache")
}
