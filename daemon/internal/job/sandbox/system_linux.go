package sandbox

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// systemMounts gives the sandbox a /proc that shows only its own processes, and
// a /dev with no disk and nobody else's terminal.
func systemMounts(p plan) ([]mountStep, error) {
	var steps []mountStep
	var failed error
	add := func(path string) func(int, error) {
		return func(mount int, err error) {
			if err != nil && failed == nil {
				failed = fmt.Errorf("preparing %s: %w", path, err)
			}
			steps = append(steps, placing(path, mount))
		}
	}
	add("/proc")(newMount("proc", unix.MOUNT_ATTR_NODEV|unix.MOUNT_ATTR_NOEXEC))
	if p.UID == 0 {
		// These check the uid alone, and some make the kernel run a program outside.
		for _, path := range []string{"/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/proc/bus", "/proc/fs", "/proc/acpi"} {
			steps = append(steps, mountStep{path, func() error { return rebind(path, true) }})
		}
	}

	add("/dev")(memory("0755"))
	for _, path := range []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"} {
		add(path)(clone(path, readOnly))
	}
	add("/dev/pts")(newMount("devpts", unix.MOUNT_ATTR_NOEXEC, "ptmxmode", "0666", "mode", "0620"))
	add("/dev/shm")(memory("1777"))
	if name, err := os.Readlink(throughFD(1)); err == nil && term.IsTerminal(1) {
		add("/dev/console")(clone(name, readOnly)) // so that the step's terminal has a name
	}
	steps = append(steps, mountStep{"/dev", func() error {
		return errors.Join(os.Symlink("pts/ptmx", "/dev/ptmx"), os.Symlink("/proc/self/fd", "/dev/fd"),
			os.Symlink("fd/0", "/dev/stdin"), os.Symlink("fd/1", "/dev/stdout"), os.Symlink("fd/2", "/dev/stderr"))
	}})
	return steps, failed
}
