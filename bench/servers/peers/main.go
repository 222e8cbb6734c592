// Usage: WORKERS=2 go-servers PORT
// Go's server in the study: one goroutine for each connection. ../handlers.h says what it does.
package main

import (
	"bytes"
	"log"
	"net"
	"os"
	"runtime"
	"strconv"
	"syscall"
)

var reply = []byte("HTTP/1.1 200 OK\r\nContent-Length: 13\r\n\r\nHello, World!")

const letterAt, amountAt = len("GET /"), len("GET /b/")

func computeSteps(steps int64) uint64 {
	state := uint64(1)
	for i := int64(0); i < steps; i++ {
		state ^= state << 13
		state ^= state >> 7
		state ^= state << 17
	}
	return state
}

func amount(request []byte) int64 {
	digits, _, _ := bytes.Cut(request[amountAt:], []byte(" "))
	value, _ := strconv.ParseInt(string(digits), 10, 64)
	return value
}

// Go needs no telling: its runtime sees every system call, and pre-empts.
func handle(request []byte) {
	switch request[letterAt] {
	case 'b':
		left := syscall.NsecToTimespec(amount(request) * 1e6)
		for syscall.Nanosleep(&left, &left) == syscall.EINTR {
		}
	case 'c':
		if computeSteps(amount(request)) == 0 {
			log.Fatal("the computation")
		}
	}
}

func serve(conn net.Conn) {
	defer conn.Close()
	request, size := make([]byte, 1024), 0
	for size < len(request) {
		length, err := conn.Read(request[size:])
		if err != nil {
			return
		}
		size += length
		if size <= amountAt || !bytes.HasSuffix(request[:size], []byte("\r\n\r\n")) {
			continue
		}
		handle(request[:size])
		size = 0
		if _, err := conn.Write(reply); err != nil {
			return
		}
	}
}

func main() {
	if workers, err := strconv.Atoi(os.Getenv("WORKERS")); err == nil {
		runtime.GOMAXPROCS(workers)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:"+os.Args[1])
	for err == nil {
		var conn net.Conn
		if conn, err = listener.Accept(); err == nil {
			go serve(conn)
		}
	}
	log.Fatal(err)
}
