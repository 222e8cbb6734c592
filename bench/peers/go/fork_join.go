// The fork/join workloads.

package main

import (
	"sync"
	"sync/atomic"
)

// A join adds up the results of forked goroutines, in one allocation.
type join struct {
	sync.WaitGroup
	total atomic.Int64
}

func (j *join) finish(result int) { j.total.Add(int64(result)); j.Done() }
func (j *join) sum() int          { j.Wait(); return int(j.total.Load()) }

func fib(n int) int {
	if n < 2 {
		return n
	}
	result := make(chan int, 1) // for a single child, faster than a join
	go func() { result <- fib(n - 1) }()
	return fib(n-2) + <-result
}

func runFib(n int) {
	want, next := 0, 1
	for range n {
		want, next = next, want+next
	}
	start := startWatch()
	result := fib(n)
	reportEach(start, next-1)
	check(result == want, "fib")
}

type board struct {
	size, rows int8
	column     [14]int8
}

func (b *board) isSafe(column int8) bool {
	for row, other := range b.column[:b.rows] {
		apart, distance := other-column, b.rows-int8(row)
		if apart == 0 || apart == distance || apart == -distance {
			return false
		}
	}
	return true
}

func (b board) withQueen(column int8) board {
	b.column[b.rows] = column
	b.rows++
	return b
}

func queens(b board) int {
	if b.rows == b.size {
		return 1
	}
	j := new(join)
	for column := range b.size {
		if b.isSafe(column) {
			j.Add(1)
			go func(next board) { j.finish(queens(next)) }(b.withQueen(column))
		}
	}
	return j.sum()
}

func runQueens(n int) {
	known := []int{1, 1, 0, 0, 2, 10, 4, 40, 92, 352, 724, 2680, 14200, 73712, 365596}
	check(n < len(known), "N is at most 14")
	start := startWatch()
	result := queens(board{size: int8(n)})
	reportMilliseconds(start)
	check(result == known[n], "nqueens")
}

// child returns the id of a node's child k and how many children that has.
func child(id uint64, k int) (uint64, int) {
	if id = splitmix64(id*31 + uint64(k) + 1); id%1e6 < 124500 {
		return id, 8
	}
	return id, 0
}

func tree(id uint64, children int) int {
	if children == 0 {
		return 1
	}
	j := new(join)
	j.Add(children)
	for k := range children {
		go func() { j.finish(tree(child(id, k))) }()
	}
	return 1 + j.sum()
}

func treeSerial(id uint64, children int) int {
	nodes := 1
	for k := range children {
		nodes += treeSerial(child(id, k))
	}
	return nodes
}

func runTree(n int) {
	const root = 42
	start := startWatch()
	nodes := tree(root, n)
	reportEach(start, nodes)
	check(nodes == treeSerial(root, n), "tree")
}

func skynet(first, leaves int) int {
	if leaves <= 1 {
		return first
	}
	j, step := new(join), leaves/10
	j.Add(10)
	for k := range 10 {
		go func() { j.finish(skynet(first+k*step, step)) }()
	}
	return j.sum()
}

func runSkynet(n int) {
	start := startWatch()
	sum := skynet(0, n)
	reportEach(start, (n*10-1)/9)
	check(sum == n*(n-1)/2, "skynet")
}
