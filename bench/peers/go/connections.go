// bench/programs/connections.c has the definition.

package main

import (
	"sync/atomic"
	"time"
)

const queryRounds = 20

type query struct{ number, attempt int }

type connection struct {
	queries chan query
	answers chan uint64
}

func connect() connection {
	link := connection{make(chan query, 1), make(chan uint64, 1)}
	go func() {
		for next := range link.queries {
			if next.attempt > 0 || next.number%5000 != 0 {
				link.answers <- churn(uint64(next.number), queryRounds)
			}
		}
	}()
	return link
}

func tryQuery(idle chan connection, asked query, timer *time.Timer) (answer uint64, ok bool) {
	link, ok := receiveWithin(idle, timer, time.Second)
	if !ok {
		return 0, false
	}
	link.queries <- asked
	if answer, ok = receiveWithin(link.answers, timer, 2*time.Millisecond); !ok {
		close(link.queries)
		link = connect()
	}
	idle <- link
	return answer, ok
}

func runConnections(n int) {
	const askers, connections = 200, 16
	var total atomic.Uint64
	start := startWatch()
	idle := make(chan connection, connections)
	for range connections {
		idle <- connect()
	}
	runTasks(askers, func(client int) {
		timer, sum := time.NewTimer(time.Hour), uint64(0)
		for number := client; number < n; number += askers {
			for attempt := 0; ; attempt++ {
				if answer, ok := tryQuery(idle, query{number, attempt}, timer); ok {
					sum += answer
					break
				}
			}
		}
		total.Add(sum)
	})
	reportMilliseconds(start)
	expected := uint64(0)
	for number := range n {
		expected += churn(uint64(number), queryRounds)
	}
	check(total.Load() == expected, "connections")
	for range connections {
		close((<-idle).queries)
	}
}
