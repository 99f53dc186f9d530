//go:build unix

package durable

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// suspendedHolder returns a stopped process that holds a lock on f, or 0. Only Linux tells.
func suspendedHolder(f *os.File) int {
	locks, _ := os.ReadFile("/proc/locks")
	for line := range strings.Lines(string(locks)) {
		// As in "1: FLOCK ADVISORY WRITE 4242 08:01:77 0 EOF". A process that only waits has "->" second.
		fields := strings.Fields(line)
		if len(fields) < 5 || fields[1] != "FLOCK" {
			continue
		}
		if pid, _ := strconv.Atoi(fields[4]); isStopped(pid) && holds(pid, f) {
			return pid
		}
	}
	return 0
}

func isStopped(pid int) bool {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	return bytes.Contains(status, []byte("\nState:\tT"))
}

// holds goes by the process's open files, since on an overlay /proc/locks names another device than stat does.
func holds(pid int, f *os.File) bool {
	ours, err := f.Stat()
	if err != nil {
		return false
	}
	open, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	for _, path := range open {
		if theirs, err := os.Stat(path); err == nil && os.SameFile(ours, theirs) {
			info, _ := os.ReadFile(strings.Replace(path, "/fd/", "/fdinfo/", 1))
			return bytes.Contains(info, []byte("\nlock:"))
		}
	}
	return false
}
