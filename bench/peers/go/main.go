// The workloads in Go, with the standard library only.
package main

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

type workload struct {
	size       int
	warmUpSize func(n int) int // nil: no warm-up
	run        func(n int)
}

func tenth(n int) int           { return max(n/10, 1) }
func minus(d int) func(int) int { return func(n int) int { return max(n-d, 1) } }

var workloads = map[string]workload{
	"spawn":        {1e6, tenth, runSpawn},
	"submit":       {1e6, tenth, onOwnThread(runSpawn)},
	"fib":          {32, minus(5), runFib},
	"nqueens":      {12, minus(2), runQueens},
	"tree":         {1e4, tenth, runTree},
	"skynet":       {1e6, tenth, runSkynet},
	"future":       {1e6, tenth, runFuture},
	"yield":        {5e6, tenth, runYield},
	"pingpong":     {1e6, tenth, runPingPong},
	"pipeline":     {1e4, tenth, runPipeline},
	"chan":         {4e6, tenth, runChan},
	"chan_arrays":  {4e6, tenth, runChanArrays},
	"mutex":        {4e6, tenth, runMutex},
	"limiter":      {2e6, tenth, runLimiter(newChanLimiter)},
	"limiter_lock": {2e6, tenth, runLimiter(newLockLimiter)},
	"limited":      {1e6, tenth, runLimited(newChanLimiter)},
	"limited_lock": {1e6, tenth, runLimited(newLockLimiter)},
	"mutex_held":   {5e5, tenth, runMutexHeld},
	"mutex_work":   {5e5, tenth, runMutexWork},
	"rwlock":       {4e6, tenth, runRWLock},
	"cond":         {2e6, tenth, runCond},
	"chan_large":   {3e5, tenth, runChanLarge},
	"select_busy":  {1e5, tenth, selectFrom(selectCases)},
	"select_idle":  {1e5, tenth, selectFrom(1)},
	"timer":        {1e6, tenth, runTimer},
	"sleep":        {1e3, tenth, runSleep},
	"park":         {1e5, nil, runPark},
	"wake":         {1000, tenth, onOwnThread(runWake)},
	"blocking":     {64, nil, runBlocking},
	"request":      {2e5, tenth, runRequest},
	"timed_wait":   {5e5, tenth, runTimedWait},
	"sort":         {3e6, tenth, runSort},
	"matmul":       {768, tenth, runMatmul},
	"stencil":      {5000, tenth, runStencil},
	"stages":       {4e4, tenth, runStages},
	"broadcast":    {1e4, tenth, runBroadcast},
	"fanout":       {3e4, tenth, runFanout},
	"sieve":        {12000, tenth, runSieve},
	"service":      {5e5, tenth, runService},
	"cache":        {2e6, tenth, runCache},
	"crawler":      {100000, tenth, runCrawler},
	"build":        {12, tenth, runBuild},
	"bank":         {150000, tenth, runBank},
	"connections":  {60000, tenth, runConnections},
	"http":         {8080, nil, runHTTP},
}

var warmingUp bool

func main() {
	if len(os.Args) < 2 || len(os.Args) > 2 && positiveOr(os.Args[2], 0) == 0 {
		fmt.Fprintln(os.Stderr, "usage: WORKERS=2", os.Args[0], "WORKLOAD [N]")
		os.Exit(2)
	}
	w, found := workloads[os.Args[1]]
	if !found {
		os.Exit(3)
	}
	if len(os.Args) > 2 {
		w.size = positiveOr(os.Args[2], 0)
	}
	runtime.GOMAXPROCS(positiveOr(os.Getenv("WORKERS"), 2))
	if w.warmUpSize != nil {
		warmingUp = true
		w.run(w.warmUpSize(w.size))
		warmingUp = false
	}
	w.run(w.size)
	printFigure("peak_memory", float64(statusBytes("VmHWM:"))/(1<<20), "MiB")
}

func positiveOr(text string, fallback int) int {
	if n, err := strconv.Atoi(text); err == nil && n > 0 {
		return n
	}
	return fallback
}

func check(ok bool, what any) {
	if !ok {
		fmt.Fprintln(os.Stderr, "failed:", what)
		os.Exit(1)
	}
}

func printFigure(name string, value float64, unit string) {
	if !warmingUp {
		fmt.Printf("%s %.2f %s\n", name, value, unit)
	}
}

// report prints a value under the workload's name plus a suffix.
func report(suffix string, value float64, unit string) { printFigure(os.Args[1]+suffix, value, unit) }

type stopwatch struct {
	cpu  float64
	wall time.Time
}

func startWatch() stopwatch { return stopwatch{cpuTime(), time.Now()} }

// stop prints the wall time and the CPU time since the start, and returns them in nanoseconds.
func (start stopwatch) stop() (wall, cpu float64) {
	wall = float64(time.Since(start.wall))
	cpu = cpuTime() - start.cpu
	printFigure("wall", wall/1e6, "ms")
	printFigure("cpu", cpu/1e6, "ms")
	return wall, cpu
}

func reportEach(start stopwatch, operations int) {
	wall, _ := start.stop()
	report("", wall/float64(operations), "ns")
}

func reportMilliseconds(start stopwatch) {
	wall, _ := start.stop()
	report("", wall/1e6, "ms")
}

func reportPercentiles(delays []time.Duration) {
	slices.Sort(delays)
	check(delays[0] >= 0, "early")
	report("_p50", float64(delays[len(delays)/2])/1e3, "us")
	report("_p99", float64(delays[len(delays)*99/100])/1e3, "us")
}

func cpuTime() float64 {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return float64(usage.Utime.Nano() + usage.Stime.Nano())
}

// statusBytes adds up sizes from /proc/self/status.
func statusBytes(fields ...string) (total int) {
	status, err := os.ReadFile("/proc/self/status")
	check(err == nil, err)
	for line := range strings.Lines(string(status)) {
		if words := strings.Fields(line); slices.Contains(fields, words[0]) {
			total += 1024 * positiveOr(words[1], 0)
		}
	}
	return total
}

func splitmix64(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

func random(seed, below int) int { return int(splitmix64(uint64(seed)) % uint64(below)) }

// onOwnThread is the nearest that pure Go comes to a plain thread; it still takes one of the GOMAXPROCS slots.
func onOwnThread(run func(int)) func(int) {
	return func(n int) {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		run(n)
	}
}

// runTasks runs task(i) in a goroutine for each i below count, and waits for them.
func runTasks(count int, task func(i int)) {
	var wg sync.WaitGroup
	wg.Add(count)
	for i := range count {
		go func() { task(i); wg.Done() }()
	}
	wg.Wait()
}
