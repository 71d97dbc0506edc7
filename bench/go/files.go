// The counterpart of ../servers/files.c.
package main

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

const blockBytes, blocks, readers = 4096, 4096, 64

func must[T any](value T, err error) T {
	if err != nil {
		fail("%v", err)
	}
	return value
}

func makeFile() *os.File {
	file := must(os.CreateTemp(filepath.Dir(must(os.Executable())), "blocks-"))
	os.Remove(file.Name())
	block := make([]byte, blockBytes)
	for i := range uint64(blocks) {
		binary.NativeEndian.PutUint64(block, i*blockBytes)
		must(file.Write(block))
	}
	return must(file, file.Sync())
}

func readBlocks(file *os.File, count int) {
	runGoroutines(readers, func(reader int) {
		// O_DIRECT needs it aligned.
		block := must(syscall.Mmap(-1, 0, blockBytes, syscall.PROT_READ|syscall.PROT_WRITE,
			syscall.MAP_PRIVATE|syscall.MAP_ANON))
		for i := reader; i < count; i += readers {
			offset := (uint64(i) * 0x9E3779B97F4A7C15 >> 32) % blocks * blockBytes
			must(file.ReadAt(block, int64(offset)))
			if binary.NativeEndian.Uint64(block) != offset {
				fail("a read gave the wrong block")
			}
		}
	})
}

func runCached(count int) (time.Duration, int) {
	file := makeFile()
	return timed(count, func() { readBlocks(file, count) })
}

func runDirect(count int) (time.Duration, int) {
	file := makeFile()
	if _, _, errno := syscall.Syscall(syscall.SYS_FCNTL, file.Fd(), syscall.F_SETFL, syscall.O_DIRECT); errno != 0 {
		fmt.Println("the build directory's file system has no O_DIRECT")
		os.Exit(77)
	}
	start, cpuStart := time.Now(), processCPUTime()
	readBlocks(file, count)
	details = fmt.Sprintf(" elapsed=%.2f", float64(time.Since(start))/1e3/float64(count))
	return processCPUTime() - cpuStart, count
}
