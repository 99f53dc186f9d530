//go:build !linux

package proc

import "syscall"

const hasSubreaper = false

func attributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{} }

// Without subreapers, a step's process group is all that can be found of it.
type family struct{}

func adopt() (*family, error) { return &family{}, nil }
func (*family) watch(int)     {}
func (*family) end() error    { return nil }
