// Package disk tests the host on a disk that is full or read-only.
package disk

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/sys/unix"

	"github.com/countersign/countersign/localstack/internal/transcript"
)

const envOwnMounts = "COUNTERSIGN_TEST_OWN_MOUNTS"

// These transcripts' KOLO_HOME is on a small tmpfs, $DISK, and they run as a user
// whom file modes bind. They have more commands:
//
//	disk leave pages|files N   leave room for only that many more
//	disk readonly              remount it so
//	disk cure                  make it roomy and writable
//	sweep TRY CHECK            run the shell script TRY with room for 0, 1, 2… pages, and then files, until it
//	                           meets no full disk. After each, cure the disk and run CHECK with TRY's exit code.
//	                           Both get a name for the attempt in $N.
func TestTranscripts(t *testing.T) {
	if os.Getenv(envOwnMounts) == "" {
		inOwnNamespaces(t)
		return
	}
	transcript.Suite{Setup: mountDisk, Commands: map[string]transcript.Command{
		"disk":  {MinArgs: 1, Run: disk},
		"sweep": {MinArgs: 2, Run: sweep},
	}}.Run(t)
}

func mountDisk(env *testscript.Env) error {
	dir := filepath.Join(env.WorkDir, ".disk")
	if err := errors.Join(os.Mkdir(dir, 0o700), unix.Mount("tmpfs", dir, "tmpfs", 0, roomy)); err != nil {
		return err
	}
	env.Defer(func() { _ = unix.Unmount(dir, unix.MNT_DETACH) })
	env.Setenv("DISK", dir)
	env.Setenv("KOLO_HOME", filepath.Join(dir, "kolo"))
	return os.WriteFile(filepath.Join(dir, "other"), []byte("a size of 0 would mean no limit"), 0o600)
}

// inOwnNamespaces runs the test again where it may mount, and has no other privilege.
func inOwnNamespaces(t *testing.T) {
	if !transcript.HasSandbox(t) {
		t.Skip("this machine allows no mounts in a user namespace")
	}
	transcript.Files(t) // go test's cache sees only what this process reads
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	_, scripts, _ := strings.Cut(flag.Lookup("test.run").Value.String(), "/")
	cmd := exec.CommandContext(t.Context(), self, "-test.run=^TestTranscripts$/"+scripts, fmt.Sprint("-test.v=", testing.Verbose()))
	cmd.Env = append(os.Environ(), envOwnMounts+"=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: 1000, HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: 1000, HostID: os.Getgid(), Size: 1}},
		AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN},
	}
	out, err := cmd.CombinedOutput()
	t.Logf("%s", out)
	if err != nil {
		t.Fatal(err)
	}
}

const roomy = "size=32m,nr_inodes=10000"

func disk(ts *testscript.TestScript, args []string) {
	dir, flags, options := ts.Getenv("DISK"), uintptr(unix.MS_REMOUNT), roomy
	switch args[0] {
	case "cure":
	case "readonly":
		flags |= unix.MS_RDONLY
	case "leave":
		var now unix.Statfs_t
		n, err := strconv.ParseUint(args[2], 10, 32)
		ts.Check(errors.Join(err, unix.Statfs(dir, &now)))
		options = fmt.Sprint("nr_blocks=", now.Blocks-now.Bfree+n)
		if args[1] == "files" {
			options = fmt.Sprint("nr_inodes=", now.Files-now.Ffree+n)
		}
	default:
		ts.Fatalf("unknown: disk %s", args[0])
	}
	ts.Check(unix.Mount("", dir, "", flags, options))
}

func sweep(ts *testscript.TestScript, args []string) {
	for _, unit := range []string{"pages", "files"} {
		for n := 0; ; n++ {
			ts.Setenv("N", fmt.Sprint(unit, n))
			ts.Logf("with room for %d %s:", n, unit)
			disk(ts, []string{"leave", unit, strconv.Itoa(n)})
			code, err := 0, ts.Exec("sh", "-e", args[0])
			if exit, ok := errors.AsType[*exec.ExitError](err); ok {
				code = exit.ExitCode()
			}
			said := strings.ToLower(ts.ReadFile("stderr"))
			full := strings.Contains(said, "no space left on device") || strings.Contains(said, "out of diskspace")
			if full != strings.Contains(said, "free some space") || !full && err != nil {
				ts.Fatalf("the error lacks its cause or the next step")
			}
			disk(ts, []string{"cure"})
			ts.Check(ts.Exec("sh", "-ex", args[1], strconv.Itoa(code)))
			if !full && n == 0 && unit == "pages" {
				ts.Fatalf("%s never met a full disk", args[0])
			} else if !full {
				break
			}
			if strings.Contains(said, "no room for the job's record") && unit == "pages" && n < 56 {
				n += 7 // the reserve is one write of 64 pages
			}
		}
	}
}
