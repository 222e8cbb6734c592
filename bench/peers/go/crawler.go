// bench/programs/crawler.c has the definition.

package main

import (
	"sync"
	"sync/atomic"
)

const crawlerLimit, pageLinks = 64, 4

type site struct {
	visited []atomic.Bool
	digests []uint64
	permits chan struct{}
	pending sync.WaitGroup
}

func fetch(page int) uint64 { return churn(uint64(page), 30+random(page, 91)) }

func linkOf(page, k, pages int) int {
	if k < 2 {
		return 2*page + 1 + k
	}
	return random(page*pageLinks+k, pages)
}

func (web *site) follow(page int) {
	if page < len(web.visited) && !web.visited[page].Swap(true) {
		web.pending.Add(1)
		go web.crawl(page)
	}
}

// The new goroutine takes the permit. If its parent waited for one, the crawl would deadlock.
func (web *site) crawl(page int) {
	web.permits <- struct{}{}
	web.digests[page] += fetch(page)
	for k := range pageLinks {
		web.follow(linkOf(page, k, len(web.visited)))
	}
	<-web.permits
	web.pending.Done()
}

func runCrawler(n int) {
	start := startWatch()
	web := site{visited: make([]atomic.Bool, n), digests: make([]uint64, n), permits: make(chan struct{}, crawlerLimit)}
	web.follow(0)
	web.pending.Wait()
	reportMilliseconds(start)
	for page, digest := range web.digests {
		check(digest == fetch(page), "crawler")
	}
}
