// Package agents tests the hooks against the agents' own programs, with a mock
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
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

const (
	envAgents  = "COUNTERSIGN_TEST_AGENTS"
	envOffline = "COUNTERSIGN_TEST_OFFLINE"
)

func TestMain(m *testing.M) {
	if os.Getenv(envAgents) != "" && os.Getenv(envOffline) == "" {
		os.Exit(rerunOffline())
	}
	m.Run()
}

func rerunOffline() int {
	cmd := exec.Command(os.Args[0], os.Args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), envOffline+"=1"), os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	if os.Getuid() != 0 {
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}}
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
	check(t, raiseLoopback())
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
