package sandbox

import (
	"cmp"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"github.com/countersign/countersign/daemon/internal/job/sandbox/network"
)

const (
	supported = true
	// initName is the argv[0] under which this program runs as PID 1.
	initName = "countersign-sandbox"
	ready    = "ready"
)

// start turns cmd into this program as PID 1, and returns once that has started
// the real command. The plan travels as gob because paths need not be UTF-8.
// A step on the listed network gets its listeners from way.
func start(cmd *exec.Cmd, p plan, way *network.Step) error {
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "sandbox"), os.NewFile(uintptr(pair[1]), "daemon")
	defer ours.Close()

	cmd.Path, cmd.Args, cmd.Dir = "/proc/self/exe", []string{initName}, "/"
	cmd.ExtraFiles = append([]*os.File{theirs, nil}, cmd.ExtraFiles...) // a proc.Leader finds its file after two of ours
	if f, ok := cmd.Stdin.(*os.File); ok {
		// A file could be opened again for writing, through /proc/self/fd and the host's mount.
		if info, err := f.Stat(); err != nil || info.Mode().IsRegular() || info.IsDir() {
			cmd.Stdin = struct{ io.Reader }{f}
		}
	}
	attr := cmp.Or(cmd.SysProcAttr, new(syscall.SysProcAttr))
	cmd.SysProcAttr = attr
	// A process group reaches across PID namespaces, and a shared terminal takes typed input.
	attr.Setsid, attr.Setpgid = true, false
	attr.Cloneflags = syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS | syscall.CLONE_NEWPID | syscall.CLONE_NEWIPC
	if p.Network.Own {
		attr.Cloneflags |= syscall.CLONE_NEWNET
	}
	mapIDs(attr, p, syscall.SysProcIDMap{HostID: p.UID, Size: 1}, syscall.SysProcIDMap{HostID: p.GID, Size: 1})

	var inside *namespace
	if way != nil {
		var end *os.File
		inside, end, err = newNamespace()
		if err != nil {
			return errors.Join(err, theirs.Close())
		}
		cmd.ExtraFiles[1] = end
	}

	err = cmd.Start()
	for _, f := range cmd.ExtraFiles {
		_ = f.Close()
	}
	if errors.Is(err, syscall.ENOSPC) { // which would read as a full disk
		return errors.New("making its namespaces: the host's limit on them is reached")
	} else if err != nil {
		return fmt.Errorf("making its namespaces: %w", cmp.Or(errors.Unwrap(err), err))
	}
	_ = gob.NewEncoder(ours).Encode(p) // if it has died, the answer says so
	if inside != nil {
		err = inside.serve(way)
	}
	answer, _ := io.ReadAll(ours)
	if err != nil && !errors.Is(err, net.ErrClosed) { // which would mean that PID 1 failed first
		_ = cmd.Wait()
		return err
	}
	if string(answer) == ready {
		return nil
	}
	return errors.New(cmp.Or(string(answer), fmt.Sprint("the sandbox ended early: ", cmd.Wait())))
}

// mapIDs maps the one id that an ordinary user may. Root keeps all of its ids,
// so that it can still work on other users' files.
func mapIDs(attr *syscall.SysProcAttr, p plan, uid, gid syscall.SysProcIDMap) {
	attr.UidMappings, attr.GidMappings = []syscall.SysProcIDMap{uid}, []syscall.SysProcIDMap{gid}
	if p.UID == 0 {
		attr.UidMappings, attr.GidMappings = ownIDs("uid_map"), ownIDs("gid_map")
		setgroups, _ := os.ReadFile("/proc/self/setgroups")
		attr.GidMappingsEnableSetgroups = strings.HasPrefix(string(setgroups), "allow")
	}
}

func ownIDs(file string) (ranges []syscall.SysProcIDMap) {
	text, _ := os.ReadFile("/proc/self/" + file) // with no ranges the start fails
	for line := range strings.Lines(string(text)) {
		var first, outside, size int
		if _, err := fmt.Sscan(line, &first, &outside, &size); err == nil {
			ranges = append(ranges, syscall.SysProcIDMap{ContainerID: first, HostID: first, Size: size})
		}
	}
	return ranges
}
