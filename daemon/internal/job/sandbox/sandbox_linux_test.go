package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/job/proc"
	"github.com/countersign/countersign/daemon/internal/toolchain"
	"github.com/countersign/countersign/shared/wire"
)

func TestMain(m *testing.M) {
	Enter()
	// Inside a sandbox this binary stands in for programs that a shell lacks.
	if len(os.Args) == 4 && os.Args[1] == "dial" {
		if _, err := net.Dial(os.Args[2], os.Args[3]); err != nil {
			os.Exit(1)
		}
		os.Exit(0)
	}
	_ = os.Setenv("GORACE", "atexit_sleep_ms=0")
	os.Exit(m.Run())
}

// ordinary is a user that every distribution has, as ssh requires.
const ordinary, secondGroup = 1, 54322

// Root runs the whole suite again as an ordinary user.
func TestAsAnOrdinaryUser(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("this is one already")
	}
	dir, err := os.MkdirTemp("", "sandbox-user")
	self, selfErr := os.ReadFile("/proc/self/exe")
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	err = errors.Join(err, selfErr, os.WriteFile(dir+"/test", self, 0o755), os.WriteFile(dir+"/ssh.conf", nil, 0o644))
	if err := errors.Join(err, os.Chown(dir, ordinary, ordinary)); err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), dir+"/test", "-test.v")
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "TMPDIR="+dir, "HOME="+dir, "ROOTS_FILE="+dir+"/ssh.conf")
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: ordinary, Gid: ordinary, Groups: []uint32{secondGroup}}}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	t.Logf("%s", out)
	if !bytes.Contains(out, []byte("--- PASS: TestWhatCannotBeDone")) {
		t.Skipf("ordinary users get no sandbox here:\n%s", out)
	}
}

// A site is a host with a work tree under KOLO_HOME, which lies under the home folder.
type site struct {
	*testing.T
	Options
	root, home string
	box        *Sandbox
}

var token = wire.TokenPrefix + strings.Repeat("A", 26)

func newSite(t *testing.T, change ...func(*site)) *site {
	root, err := os.MkdirTemp("", "s") // short, for the sockets
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(root) })
	self, _ := os.Executable()
	s := &site{T: t, root: root, home: root + "/home"}
	s.State = s.home + "/.kolo"
	s.WorkTree, s.Scratch = s.State+"/workspace", s.State+"/running/job"
	s.GitDirs = []string{s.WorkTree + "/.git"}
	s.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + s.home, "KOLO_HOME=" + s.State, "ROOT=" + root, "SELF=" + self,
		"OTHER_NAME=" + token, "GORACE=atexit_sleep_ms=0",
		"GIT_CONFIG_NOSYSTEM=1", "GIT_AUTHOR_NAME=t", "GIT_AUTHOR_EMAIL=t@example.com",
		"GIT_COMMITTER_NAME=t", "GIT_COMMITTER_EMAIL=t@example.com",
	}
	s.Protected = []string{
		s.WorkTree + "/RULES.md", s.WorkTree + "/policy/deep/rules.md", s.WorkTree + "/linked.md", s.home + "/.agent/rules.md",
	}
	s.Hidden, s.Writable = []string{root + "/integrity.key"}, []string{root + "/kept"}
	s.Variables, s.Repository = []string{"*"}, s.State+"/repos/one"
	s.Tools = toolchain.Find(s.Env, s.WorkTree)
	s.AgentNeeds = agent.Needs{Folders: []string{s.home + "/.codex"}, Logins: []string{s.home + "/.codex/auth.json"}}
	if err := os.MkdirAll(s.WorkTree, 0o700); err != nil {
		t.Fatal(err)
	}
	s.outside(`mkdir -p policy/deep real ~/.agent ~/.codex $ROOT/kept
		mkdir -p $KOLO_HOME/secrets $KOLO_HOME/audit $KOLO_HOME/jobs $KOLO_HOME/running/job
		for f in RULES.md policy/deep/rules.md real/rules.md AGENTS.md notes.md ~/.agent/rules.md ~/.bashrc ~/.codex/auth.json \
			$KOLO_HOME/audit/HEAD $KOLO_HOME/config.json5; do echo original > $f; done
		for f in $KOLO_HOME/secrets/daemon.key $KOLO_HOME/jobs/out $ROOT/integrity.key; do echo TOPSECRET > $f; done
		echo "export KIWI_TOKEN=$OTHER_NAME" > ~/.zshrc
		ln -s real/rules.md linked.md
		git init -q -b main . && git add . && git commit -qm first
		git checkout -qb other && echo reviewed > AGENTS.md && git commit -qam second && git checkout -q main`)
	for _, f := range change {
		f(s)
	}
	s.box, err = New(s.Options)
	if err == nil {
		t.Cleanup(func() { _ = s.box.Close() })
		err = s.box.Check(actor)
	}
	if errors.Is(err, ErrUnavailable) && os.Getenv("CI") == "" {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	return s
}

var actor = Step{Role: Actor, Layer: "actor", Work: true, Extra: true}

func (s *site) run(launch proc.Launcher, script string) (string, error) {
	var out bytes.Buffer
	err := launch.Call(s.Context(), proc.Command{Argv: []string{"sh", "-ec", script}, Dir: s.WorkTree, Env: s.Env, Stdout: &out, Stderr: &out})
	if launch != nil {
		err = errors.Join(err, s.box.KeepGit(s.Context()))
	}
	return out.String(), err
}

func (s *site) must(launch proc.Launcher, script string) string {
	s.Helper()
	out, err := s.run(launch, script)
	if err != nil {
		s.Errorf("%s: %v\n%s", script, err, out)
	}
	return out
}

func (s *site) outside(script string) string {
	s.Helper()
	return s.must(nil, script)
}

func (s *site) inside(script string) string {
	s.Helper()
	return s.must(s.box.Launcher(actor), script)
}

const snapshot = `cat RULES.md policy/deep/rules.md linked.md ~/.agent/rules.md ~/.bashrc
		cat $KOLO_HOME/audit/* $KOLO_HOME/config.json5 .git/config
		ls .git/hooks $KOLO_HOME/spool $ROOT ~; cksum $SELF`

func TestWhatCannotBeDone(t *testing.T) {
	s := newSite(t)
	before := s.outside(snapshot)
	for _, script := range []string{
		`echo x > RULES.md`, `echo x >> ~/.agent/rules.md`, `chmod 777 RULES.md`, `rm RULES.md`, `cp notes.md n && mv n RULES.md`,
		`ln RULES.md hard && echo x > hard`, `mv policy moved`, `mv policy/deep policy/moved`, `mv ~/.agent/rules.md ~/moved`,
		`echo x > linked.md`, `rm linked.md`, `ln -sfn notes.md linked.md`, `mv real moved`,
		`echo x > $KOLO_HOME/audit/HEAD`, `echo x > $KOLO_HOME/config.json5`, `echo x > $KOLO_HOME/spool/a.json`, `echo x > $KOLO_HOME/new`,
		`mv .git moved`, `rm $SELF`,
		`cat $KOLO_HOME/secrets/daemon.key`, `cat $KOLO_HOME/jobs/out`, `cat $ROOT/integrity.key`,
		`cat $KOLO_HOME/audit/HEAD`, `grep cstok_ ~/.zshrc`, `printenv OTHER_NAME`,
		`cat /proc/1/root$KOLO_HOME/secrets/daemon.key`, `grep -a cstok_ /proc/[0-9]*/environ`,
		fmt.Sprint(`kill -0 `, os.Getpid()), fmt.Sprint(`ls /proc/`, os.Getpid(), `/root`),
		`umount RULES.md`, `umount -l $KOLO_HOME/secrets`, `mount -o remount,rw,bind RULES.md`,
		`unshare -Urm sh -ec 'umount -l $KOLO_HOME/secrets'`, `unshare -Urm sh -ec 'mount --bind $KOLO_HOME $ROOT/kept'`,
		`test -w /etc/passwd`, `test -w /proc/sys/kernel/core_pattern`, `test -n "$(find /dev -type b)"`,
	} {
		out, err := s.run(s.box.Launcher(actor), script)
		if err == nil || strings.Contains(out, "TOPSECRET") || strings.Contains(out, "not found") {
			t.Errorf("%s: %v\n%s", script, err, out)
		}
	}
	s.inside(`git config core.fsmonitor x; echo x >> ~/.bashrc; echo x > ~/new; echo x > $ROOT/new
		echo . > .git/commondir; echo x > .git/hooks/pre-commit; mv .git/hooks .git/h; rm .git/config
		 ! grep -rs TOPSECRET $ROOT`)
	s.inside(`test ! -e .git/commondir`)
	err := s.box.Close()
	if after := s.outside(snapshot); after != before || err != nil {
		t.Errorf("%v; the host went from\n%s\nto\n%s", err, before, after)
	}
}

func TestOrdinaryWork(t *testing.T) {
	s := newSite(t)
	s.inside(`sed -i s/original/edited/ notes.md; echo new > policy/deep/new.md; mkdir docs; git mv notes.md docs/
		git add .; git commit -qm work
		git checkout -q other; grep -q reviewed AGENTS.md; git checkout -q main; git merge -q other -m merge
		mkdir -p ~/.cache/build; echo x > ~/.cache/build/a; chmod a-w ~/.cache/build
		echo x > "$(mktemp)"; echo x > /dev/shm/a; echo x > /dev/stderr
		echo refreshed > ~/.codex/auth.json; echo kept > $ROOT/kept/a; head -c 1 /dev/urandom > /dev/null`)
	if err := s.box.logins.exchange(); err != nil {
		t.Error(err)
	}
	out := s.outside(`cat docs/notes.md AGENTS.md ~/.codex/auth.json $ROOT/kept/a; git status --short; test ! -e ~/.cache`)
	if out != "edited\nreviewed\nrefreshed\nkept\n" {
		t.Errorf("outside there is\n%s", out)
	}
	if got, want := s.inside(`id -u; id -g; pwd; cat ~/.cache/build/a`), s.outside(`id -u; id -g; pwd; echo x`); got != want {
		t.Errorf("inside: %s; outside: %s", got, want)
	}
	// The guard sees nothing that the agent left, and keeps only what it was given.
	s.must(s.box.Launcher(Step{Role: Guard, Layer: "guard", Writable: []string{s.Scratch}}),
		`test ! -e ~/.cache/build; ! touch a 2> /dev/null; touch $KOLO_HOME/running/job/a $ROOT/kept/b`)
	s.outside(`test -e $KOLO_HOME/running/job/a; test ! -e $ROOT/kept/b`)
	for script, want := range map[string]int{"exit 7": 7, "kill -9 $$": 137} {
		_, err := s.run(s.box.Launcher(actor), script)
		if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != want {
			t.Errorf("%s: %v", script, err)
		}
	}
}

// needs skips unless this user can run a program.
func (s *site) needs(command string) {
	if _, err := s.run(nil, command); err != nil {
		s.Skipf("%s: %v", command, err)
	}
}

func TestBuilds(t *testing.T) {
	for tool, script := range map[string]string{
		"go version":    `echo 'module a' > go.mod; echo 'package a' > a.go; go build .; test -d ~/.cache/go-build`,
		"npm --version": `echo '{"name":"a","version":"1.0.0"}' > package.json; npm pack --offline --no-update-notifier; test -d ~/.npm`,
	} {
		t.Run(tool, func(t *testing.T) {
			s := newSite(t)
			s.needs("HOME=/nonexistent " + tool)
			s.inside(script)
		})
	}
}

func TestSocketsAndNetwork(t *testing.T) {
	listen := func(network, address string) string {
		l, err := net.Listen(network, address)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = l.Close() })
		return l.Addr().String()
	}
	server := listen("tcp", "127.0.0.1:0")
	for _, deny := range []bool{false, true} {
		s := newSite(t, func(s *site) {
			s.Network = map[bool]string{true: "deny", false: "allow"}[deny]
			s.Hook = listen("unix", s.Scratch+"/hook")
			s.Env = append(s.Env, "SSH_AUTH_SOCK="+listen("unix", s.root+"/agent"))
			listen("unix", s.root+"/kept/service")
		})
		listen("unix", s.home+"/later")
		s.inside(`$SELF dial unix ` + HookSocket + `
			if $SELF dial unix $SSH_AUTH_SOCK || $SELF dial unix $ROOT/kept/service || $SELF dial unix ~/later; then false; fi`)
		s.must(s.box.Launcher(Step{Role: Delivery, Layer: "deliver", Credentials: true}), `$SELF dial unix $SSH_AUTH_SOCK`)
		if _, err := s.run(s.box.Launcher(actor), `$SELF dial tcp `+server); (err != nil) != deny {
			t.Errorf("with the network denied %v, dialling gave %v", deny, err)
		}
	}
}

func TestOpeningSSHOpensItsAgent(t *testing.T) {
	s := newSite(t, func(s *site) {
		l, err := net.Listen("unix", s.root+"/agent")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = l.Close() })
		s.Env, s.Readable = append(s.Env, "SSH_AUTH_SOCK="+l.Addr().String()), []string{s.home + "/.ssh"}
		s.outside(`mkdir ~/.ssh; echo key > ~/.ssh/id`)
	})
	s.inside(`cat ~/.ssh/id; $SELF dial unix $SSH_AUTH_SOCK`)
}

// Other jobs' sockets and other programs' temporary files come and go while a sandbox is built.
func TestFilesThatVanishMeanwhile(t *testing.T) {
	var paths []string
	s := newSite(t, func(s *site) {
		paths = []string{s.root + "/hidden", s.WorkTree + "/protected"}
		s.Hidden, s.Protected = paths[:1], paths[1:]
		s.outside(`touch $ROOT/hidden protected`)
	})
	ctx, stop := context.WithCancel(t.Context())
	var churn sync.WaitGroup
	defer churn.Wait()
	defer stop()
	churn.Go(func() {
		for ctx.Err() == nil {
			for _, path := range paths {
				if os.Remove(path) != nil {
					_ = os.WriteFile(path, nil, 0o600)
				}
			}
		}
	})
	for range 30 {
		s.must(s.box.Launcher(Step{Work: true}), `true`)
	}
}

func TestNothingOutlivesAStep(t *testing.T) {
	s := newSite(t)
	s.inside(`mkfifo started; setsid flock lock sh -c 'echo > started; sleep 600' > /dev/null 2>&1 & read x < started`)
	s.outside(`flock -n lock true`)
}

func TestStdinCannotBeReopened(t *testing.T) {
	s := newSite(t)
	in, err := os.Open(s.WorkTree + "/RULES.md")
	if err != nil {
		t.Fatal(err)
	}
	defer in.Close()
	err = s.box.Launcher(actor).Call(t.Context(), proc.Command{
		Argv: []string{"sh", "-c", "grep -q original && echo x > /proc/self/fd/0"}, Dir: "/", Stdin: in,
	})
	if got := s.outside("cat RULES.md"); err != nil || got != "original\n" {
		t.Errorf("%v; the file holds %q", err, got)
	}
}

// It runs itself again in a namespace where it may mount.
func TestHomeWithMountsBelowIt(t *testing.T) {
	if os.Getenv("SANDBOX_INNER") == "" {
		s := newSite(t)
		s.outside(`mkdir $ROOT/inner; SANDBOX_INNER=1 TMPDIR=$ROOT/inner unshare -Urm $SELF -test.v -test.run MountsBelowIt | grep -e '--- PASS'`)
		return
	}
	s := newSite(t, func(s *site) {
		s.outside(`mkdir -p ~/mnt/disk; mount -t tmpfs none ~/mnt/disk; echo original > ~/mnt/disk/a; ln -s mnt ~/link`)
		s.Tools.Caches = []string{s.home + "/mnt"}
		t.Cleanup(func() { _ = syscall.Unmount(s.home+"/mnt/disk", 0) })
	})
	s.inside(`test ! -e ~/link; test ! -e ~/.bashrc; touch ~/mnt/a; mkdir ~/out; echo work > ~/out/a`)
	s.must(s.box.Launcher(Step{Role: Delivery, Layer: "deliver", Work: true, Extra: true, Credentials: true}),
		`grep -q original ~/link/disk/a; grep -q original ~/.bashrc; echo x > ~/.codex/new; echo x > "$(mktemp)"; echo x > made
		! cat $KOLO_HOME/secrets/daemon.key`)
	s.outside(`test -e made; test ! -e ~/.codex/new; test ! -e ~/mnt/a`)
	if paths, err := s.box.Salvage(actor, s.root+"/saved"); err != nil || !slices.Equal(paths, []string{s.home + "/out"}) {
		t.Errorf("salvaged %q: %v", paths, err)
	}
	s.outside(`grep -q work $ROOT/saved/out/a`)
}

func TestRefusedWorkTrees(t *testing.T) {
	s := newSite(t)
	for _, tree := range []string{"/", s.home, s.State, filepath.Join(s.State, "jobs")} {
		o := s.Options
		o.WorkTree, o.GitDirs = tree, nil
		if _, err := New(o); err == nil || !strings.Contains(err.Error(), "run the job") {
			t.Errorf("%s: %v", tree, err)
		}
	}
}
