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

func serve(connection net.Conn) {
	defer connection.Close()
	buffer := make([]byte, 1024)
	for {
		count, err := connection.Read(buffer)
		if err != nil {
			return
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
	if err = client.Run(); err != nil {
		fail("the client: %v", err)
	}
	os.Exit(0)
	return 0, 0
}
