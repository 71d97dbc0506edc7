// The echo server: a goroutine for each connection. ../echo/client.c measures it.
package main

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"
)

// Uses a CPU for this long. Time spent preempted, which shows as a long step, does not count.
func computeFor(duration time.Duration) {
	began := time.Now()
	for used, last := time.Duration(0), time.Duration(0); used < duration; {
		elapsed := time.Since(began)
		used += min(elapsed-last, 2*time.Microsecond)
		last = elapsed
	}
}

func serve(connection net.Conn) {
	defer connection.Close()
	size := 1024
	if os.Args[1] == "stream" {
		size = 65536
	}
	buffer := make([]byte, size)
	hasIdleTimeout, hasCostlyRequests := os.Args[1] == "sparse", os.Args[1] == "netmix"
	for {
		if hasIdleTimeout {
			connection.SetReadDeadline(time.Now().Add(time.Minute))
		}
		count, err := connection.Read(buffer)
		if err != nil {
			return
		}
		if hasCostlyRequests && buffer[0] == '!' {
			computeFor(time.Millisecond)
		}
		if _, err = connection.Write(buffer[:count]); err != nil {
			return
		}
	}
}

// The client prints the row, so this does not return.
func runEcho(milliseconds int) (time.Duration, int) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		fail("%v", err)
	}
	go func() {
		for {
			connection, err := listener.Accept()
			if err != nil {
				fail("%v", err)
			}
			go serve(connection)
		}
	}()
	self, err := os.Executable()
	if err != nil {
		fail("%v", err)
	}
	client := exec.Command(filepath.Join(filepath.Dir(self), "bench-echo-client"), os.Args[1],
		strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), strconv.Itoa(milliseconds))
	client.Stdout, client.Stderr = os.Stdout, os.Stderr
	if err = client.Run(); client.ProcessState == nil {
		fail("the client: %v", err)
	}
	os.Exit(client.ProcessState.ExitCode())
	return 0, 0
}
