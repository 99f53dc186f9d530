package programs

import (
	"os"
	"syscall"
)

// Write writes a program that a test is about to run. It holds off other tests' forks meanwhile:
// a child that had the file open for writing would make running it fail with "text file busy".
func Write(path string, content []byte) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return os.WriteFile(path, content, 0o755)
}
