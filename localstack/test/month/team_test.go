package month

import (
	"bufio"
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/localstack/internal/programs"
)

const (
	org = "demo"
	// site is the forge's address. Git is told to find it in a folder, so nothing dials it.
	site = "https://example.com"
)

// A host is a laptop, or the CI machine.
type host struct {
	shell
	// login is its owner's.
	login string
}

// A shell runs scripts in one folder, as one person.
type shell struct {
	m   *month
	dir string
	env []string
}

func (s shell) in(dir string) shell { return shell{s.m, dir, s.env} }

func (s shell) with(env ...string) shell { return shell{s.m, s.dir, slices.Concat(s.env, env)} }

// sh returns the script's stdout, trimmed. The month ends if it fails.
func (s shell) sh(script string, args ...string) string {
	s.m.t.Helper()
	out, _ := s.exits([]int{0}, script, args...)
	return out
}

// exits is sh for a script that may end with any of these codes.
func (s shell) exits(codes []int, script string, args ...string) (string, int) {
	s.m.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := exec.Command("sh", append([]string{"-ec", script, "sh"}, args...)...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = s.dir, s.env, &stdout, &stderr
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		s.m.t.Fatal(err)
	}
	code := cmd.ProcessState.ExitCode()
	if !slices.Contains(codes, code) {
		s.m.t.Fatalf("in %s, exit code %d of: %s %q\n%s%s", s.dir, code, script, args, &stdout, &stderr)
	}
	return strings.TrimSpace(stdout.String()), code
}

func (m *month) must(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

func (m *month) decode(text string, into any) {
	m.t.Helper()
	if err := json.Unmarshal([]byte(text), into); err != nil {
		m.t.Fatalf("%v in:\n%s", err, text)
	}
}

// account gives name a home of its own.
func (m *month) account(name string) shell {
	home := filepath.Join(m.dir, name)
	m.must(os.Mkdir(home, 0o700))
	s := shell{m, home, append(programs.Env(home, programs.Countersign.Path(m.t)), "KIWI_API_URL="+m.api)}
	s.sh(`git config --global user.name "$1"; git config --global user.email "$1@example.com"
		git config --global init.defaultBranch main; git config --global gc.auto 0
		git config --global "url.file://$2/.insteadOf" "$3/"`, name, filepath.Join(m.dir, "forge"), site)
	return s
}

func (m *month) startPlane() {
	data := filepath.Join(m.dir, "plane")
	plane := exec.Command(programs.Local.Path(m.t), "--data", data, "--listen", "127.0.0.1:0")
	plane.Env = programs.Env(m.dir)
	out, err := plane.StdoutPipe()
	m.must(err)
	m.must(plane.Start())
	m.t.Cleanup(func() {
		_ = plane.Process.Signal(syscall.SIGTERM)
		_ = plane.Wait()
	})
	// It prints its address once it serves.
	url, err := bufio.NewReader(out).ReadString('\n')
	m.must(err)
	m.api = strings.TrimSpace(url)
	m.admin = m.account("admin")
	m.admin = m.admin.with("KIWI_TOKEN=" + m.admin.sh(`. "$1/demo.env"; echo "$KIWI_TOKEN"`, data))
}

func (m *month) enrolTeam() {
	for _, login := range []string{"ana", "ben", "chloe", "dev"} {
		laptop := &host{m.account(login), login}
		laptop.sh(`countersign enroll "$1"`, m.admin.sh(`countersign org invite --fleet laptops --owner "gh:$1"`, login))
		m.laptops = append(m.laptops, laptop)
	}
	m.ci = &host{shell: m.account("ci")}
	m.ci.sh(`countersign enroll "$1"`, m.admin.sh(`countersign org invite --fleet ci`))
	m.ci.shell = m.ci.with("CI=true", "KIWI_TOKEN="+m.admin.sh(`countersign org token create --scope read`))
}

// colleague returns a laptop that is none of these.
func (m *month) colleague(of ...*host) *host {
	others := slices.DeleteFunc(slices.Clone(m.laptops), func(h *host) bool { return slices.Contains(of, h) })
	return others[m.random.IntN(len(others))]
}
