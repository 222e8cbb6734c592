// bench/programs/bank.c has the definition.

package main

import (
	"slices"
	"sync"
)

const accounts, tellers, openingBalance = 1000, 64, 500

type letter struct {
	isDeposit     bool
	payee, amount int
	reply         chan<- bool
}

func transferOf(i int) (payer, payee, amount int) {
	return random(3*i, accounts), random(3*i+1, accounts), 1 + random(3*i+2, 100)
}

// keepAccount returns the closing balance.
func keepAccount(mailbox <-chan letter, mailboxes []chan letter) int {
	balance := openingBalance
	for next := range mailbox {
		switch {
		case next.isDeposit:
			balance += next.amount
			next.reply <- true
		case balance < next.amount:
			next.reply <- false
		default:
			balance -= next.amount
			next.isDeposit = true
			mailboxes[next.payee] <- next
		}
	}
	return balance
}

func audit(balances []int, confirmed []bool) {
	check(slices.Min(balances) >= 0, "an account is overdrawn")
	for i, made := range confirmed {
		if payer, payee, amount := transferOf(i); made {
			balances[payer] += amount
			balances[payee] -= amount
		}
	}
	for _, balance := range balances {
		check(balance == openingBalance, "bank")
	}
}

func runBank(n int) {
	confirmed := slices.Repeat([]bool{true}, n)
	start := startWatch()
	mailboxes, balances := make([]chan letter, accounts), make([]int, accounts)
	var keepers sync.WaitGroup
	keepers.Add(accounts)
	for i := range mailboxes {
		mailboxes[i] = make(chan letter, tellers)
		go func() { balances[i] = keepAccount(mailboxes[i], mailboxes); keepers.Done() }()
	}
	runTasks(tellers, func(teller int) {
		reply := make(chan bool, 1)
		for i := teller; i < n; i += tellers {
			payer, payee, amount := transferOf(i)
			mailboxes[payer] <- letter{false, payee, amount, reply}
			confirmed[i] = <-reply
		}
	})
	for _, mailbox := range mailboxes {
		close(mailbox)
	}
	keepers.Wait()
	reportMilliseconds(start)
	audit(balances, confirmed)
}
