package api

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/countersign/countersign/localstack/bolt"
	"github.com/countersign/countersign/shared/wire"
)

func init() { binaryTests["full or read-only disk"] = survivesItsDisk }

// A disk is a small file system in the namespace of a shell, which needs no root.
type disk struct {
	t      *testing.T
	path   string
	orders io.Writer
	done   *bufio.Scanner
}

func newDisk(t *testing.T) disk {
	dir := t.TempDir()
	const script = `mount -t tmpfs -o size=1m disk "$0" && echo ok &&
		while read -r o; do mount -t tmpfs -o "remount,$o" disk "$0" && echo ok || exit; done`
	shell := exec.CommandContext(t.Context(), "sh", "-c", script, dir)
	shell.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}, GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	shell.Stderr = t.Output()
	d := disk{t: t, orders: must(shell.StdinPipe()), done: bufio.NewScanner(must(shell.StdoutPipe()))}
	if err := shell.Start(); err != nil {
		t.Skip("this machine allows no user namespace: ", err)
	}
	t.Cleanup(func() { _ = shell.Wait() })
	if !d.done.Scan() {
		t.Skip("this machine allows no mount in a user namespace")
	}
	d.path = fmt.Sprintf("/proc/%d/root%s", shell.Process.Pid, dir)
	return d
}

func (d disk) remount(options string) {
	must(fmt.Fprintln(d.orders, options))
	if !d.done.Scan() {
		d.t.Fatal("can't remount with ", options)
	}
}

// leave fills the disk but for that many bytes, until the returned function is called.
func (d disk) leave(free int64) func() {
	filler := filepath.Join(d.path, "filler")
	if os.WriteFile(filler, make([]byte, 4<<20), 0o600) == nil {
		d.t.Fatal("the disk did not fill")
	}
	must(0, os.Truncate(filler, max(must(os.Stat(filler)).Size()-free, 0)))
	return func() { must(0, os.Remove(filler)) }
}

func survivesItsDisk(t *testing.T, p program) {
	d := newDisk(t)
	p.data = filepath.Join(d.path, "data")
	// A first start that runs out of room, wherever it does, leaves nothing in the way of the next.
	for _, free := range []int64{0, 8 << 10, 20 << 10, 28 << 10} {
		empty := d.leave(free)
		p.refuses(bolt.CheckTheDisk)
		empty()
	}
	// A port that changed couldn't be saved on a full disk, and no other test listens on this address.
	server := p.start("--listen", "127.0.0.9:0")
	h := p.admin("demo").host()
	var acknowledged []string
	var refused []byte
	for refused == nil {
		job := fmt.Sprint("job", len(acknowledged))
		text := h.sign(job, task(strings.Repeat("x", 40_000)))
		if a := h.attest(text); a.status/100 == 2 {
			acknowledged = append(acknowledged, job)
		} else {
			refused = text
			a.refused(http.StatusServiceUnavailable, wire.CodeUnavailable, "storage")
		}
	}
	eventually(t, "the cause in the log", func() bool {
		return strings.Contains(server.log.String(), "table.db: no space left on device; "+bolt.CheckTheDisk)
	})
	d.leave(0)
	_ = server.end(syscall.SIGKILL)

	server = p.start("--listen", strings.TrimPrefix(h.url, "http://"))
	h.get("/api/v1/jobs/job0/record").is(http.StatusOK)
	d.remount("size=2m")
	h.attest(refused).is(http.StatusCreated)
	must(0, server.end(syscall.SIGTERM))

	d.remount("ro")
	p.refuses("read-only file system; " + bolt.CheckTheDisk)
	d.remount("rw")
	p.start()
	eventually(t, "every acknowledged record", func() bool {
		jobs := p.admin("demo").chain()
		return len(jobs) == len(acknowledged)+1 &&
			!slices.ContainsFunc(acknowledged, func(job string) bool { return !slices.Contains(jobs, job) })
	})
}
