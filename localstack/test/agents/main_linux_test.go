// Package agents tests the hooks and the sandbox against the agents' own programs, with a mock
// model. COUNTERSIGN_TEST_AGENTS names the folder in which package.json is installed.
//
// The agents call their makers unasked, so all of it runs in a network namespace
// that has only loopback.
package agents

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

const (
	envAgents  = "COUNTERSIGN_TEST_AGENTS"
	envOffline = "COUNTERSIGN_TEST_OFFLINE"
)

func TestMain(m *testing.M) {
	switch {
	case os.Getenv(envAgents) != "" && os.Getenv(envOffline) == "":
		os.Exit(rerunOffline())
	case os.Getenv(envOffline) == "starting":
		fmt.Fprintln(os.Stderr, "preparing the network namespace:", prepareOffline())
		os.Exit(1)
	}
	m.Run()
}

// prepareOffline raises loopback, and starts the tests again without the right to do so. It returns only if it fails.
func prepareOffline() error {
	runtime.LockOSThread() // capabilities are a thread's
	err := errors.Join(raiseLoopback(), unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0), os.Setenv(envOffline, "1"))
	if err != nil {
		return err
	}
	return syscall.Exec(os.Args[0], os.Args, os.Environ())
}

func rerunOffline() int {
	cmd := exec.Command(os.Args[0], os.Args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), envOffline+"=starting"), os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	if os.Getuid() != 0 {
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getuid(), HostID: os.Getuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getgid(), HostID: os.Getgid(), Size: 1}}
		cmd.SysProcAttr.AmbientCaps = []uintptr{unix.CAP_NET_ADMIN}
	}
	if err := cmd.Run(); err != nil {
		fmt.Fprintln(os.Stderr, "the tests, in a network namespace of their own:", err)
		return 1
	}
	return 0
}

// agentCommands returns the folder of the agents' commands, once it is sure that they can reach nothing.
func agentCommands(t *testing.T) string {
	if os.Getenv(envAgents) == "" {
		t.Skip(envAgents + " names no installed agents; `.ci/run agents` installs them and runs this test")
	}
	links, err := net.Interfaces()
	check(t, err)
	for _, link := range links {
		if link.Flags&net.FlagLoopback == 0 && link.Flags&net.FlagUp != 0 {
			t.Fatalf("%s is up, so the agents could reach a network; unset %s", link.Name, envOffline)
		}
	}
	return filepath.Join(os.Getenv(envAgents), "node_modules", ".bin")
}

func raiseLoopback() error {
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return errors.Join(unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request), unix.Close(fd))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
