package manual_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/countersign/countersign/localstack/internal/githubtest"
	"github.com/countersign/countersign/localstack/internal/programs"
)

// A reader is somebody at a shell, with a home of their own.
type reader struct {
	t    *testing.T
	home string
	env  []string
}

func newReader(t *testing.T, onPath ...string) reader {
	home, standIns := t.TempDir(), t.TempDir()
	write := func(name, script string) {
		must(0, programs.Write(filepath.Join(standIns, name), []byte("#!/bin/sh\n"+script)))
	}
	write("claude", string(must(os.ReadFile("testdata/claude.sh"))))
	const refuse = `echo "$0 $* can't run in this test: put <!-- not run: REASON --> above its block" >&2; exit 1`
	for _, name := range []string{"sudo", "aws", "sam", "docker", "systemctl", "gh"} {
		write(name, refuse)
	}
	// Other targets would write outside the reader's home, or run this test again.
	const someTargets = `case $* in build | *"install PREFIX=$HOME/"* | *"install PREFIX=~/"*) exec %q "$@" ;; esac; %s`
	write("make", fmt.Sprintf(someTargets, must(exec.LookPath("make")), refuse))
	// The build's caches and its module proxy stay those of the real home.
	goEnv := []string{"GOCACHE", "GOMODCACHE", "GOPROXY", "GOFLAGS"}
	for i, value := range strings.Split(string(must(exec.Command("go", append([]string{"env"}, goEnv...)...).Output())), "\n")[:len(goEnv)] {
		goEnv[i] += "=" + value
	}
	env := programs.Env(home, append(onPath, filepath.Join(standIns, "claude"))...)
	r := reader{t, home, append(env, goEnv...)}
	r.must(home, string(must(os.ReadFile("testdata/repository.sh"))))
	return r
}

// shell runs a script that stops at its first failure. What it starts in the
// background lasts until the test ends, and the script's output is in $OUTPUT.
func (r reader) shell(dir, script string) (string, error) {
	output := must(os.CreateTemp(r.t.TempDir(), "output"))
	defer output.Close()
	ctx, cancel := context.WithTimeout(r.t.Context(), 5*time.Minute)
	defer cancel()
	bash := exec.CommandContext(ctx, "bash", "-c", "set -eo pipefail\n"+script)
	bash.Dir, bash.Env, bash.Stdout, bash.Stderr = dir, append(slices.Clone(r.env), "OUTPUT="+output.Name()), output, output
	bash.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	must(0, bash.Start())
	r.t.Cleanup(func() { _ = syscall.Kill(-bash.Process.Pid, syscall.SIGKILL) })
	err := bash.Wait()
	return string(must(os.ReadFile(output.Name()))), err
}

func (r reader) must(dir, script string) string {
	r.t.Helper()
	output, err := r.shell(dir, script)
	if strings.Contains(output, "no sandbox can be set up here") {
		r.t.Skip("the manual's jobs need a sandbox, and this machine has none")
	}
	if err != nil {
		r.t.Fatalf("%v\n%s", err, output)
	}
	return output
}

// awaitServer is a reader's pause after starting a server, until it has printed its URL.
const awaitServer = `until grep -q '^http://' "$OUTPUT"; do kill -0 $!; sleep 0.05; done` + "\n"

// equipped returns a reader who has installed the programs.
func equipped(t *testing.T) reader {
	var onPath []string
	for _, program := range installed {
		onPath = append(onPath, program.Path(t))
	}
	return newReader(t, onPath...)
}

// enrolled returns a reader whose host, in the org acme, has run job-1 and seen it merged.
func enrolled(t *testing.T) reader {
	r := equipped(t)
	r.must(r.home, "countersign-local --data plane --org acme &\n"+awaitServer)
	facts := strings.Fields(r.must(r.home+"/shop", string(must(os.ReadFile("testdata/first-job.sh")))))
	facts = facts[len(facts)-4:]
	url, token, secret, head := facts[0], facts[1], facts[2], facts[3]
	webhook := githubtest.Webhook{URL: url + "/api/v1/webhooks/github/acme", Secret: secret}
	must(0, webhook.Merge(t.Context(), "https://github.com/acme/shop/pull/1", "maintainer", head, head))
	r.env = append(r.env, "KIWI_API_URL="+url, "KIWI_TOKEN="+token)
	return r
}

var usesCheckout = regexp.MustCompile(`(?m)(^|&& )make `)

const tutorial = "docs/tutorial.md"

// script joins a page's blocks. They run in the reader's repository, unless they call make.
// The tutorial's go on where the one before ended.
func script(p page) (all string) {
	for _, b := range p.blocks {
		if !b.runs() {
			continue
		}
		dir := `"$HOME/shop"`
		if usesCheckout.MatchString(b.code) {
			dir = must(filepath.Abs(root))
		} else if p.name == tutorial {
			dir = "."
		}
		// bash -e overlooks a failure on the left of &&, so the block's own status is checked too.
		all += fmt.Sprintf("echo '== %s:%d'\ncd %s\n%s[ $? = 0 ]\n", p.name, b.line, dir, b.code)
		if strings.HasSuffix(b.code, "&\n") {
			all += awaitServer
		}
	}
	return strings.ReplaceAll(all, "path/to/repository", `"$HOME/shop"`)
}

func TestShellBlocksRun(t *testing.T) {
	need(t, "curl")
	var checkout sync.Mutex
	for _, p := range pages(t) {
		script := script(p)
		if script == "" {
			continue
		}
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			if usesCheckout.MatchString(script) {
				checkout.Lock()
				defer checkout.Unlock()
			}
			switch p.name {
			case "README.md": // its reader has only the checkout
				r := newReader(t)
				printsWhatItShows(t, p, r.must(r.home, script))
			case tutorial:
				r := equipped(t)
				printsWhatItShows(t, p, r.must(r.home, script))
			default:
				r := enrolled(t)
				t.Log(r.must(r.home, script))
			}
		})
	}
}

// printsWhatItShows looks for the lines of a page's text blocks in its output, in order.
// An ellipsis stands for any part of a line, and a run of spaces for any other.
func printsWhatItShows(t *testing.T, p page, output string) {
	t.Log(output)
	for _, b := range p.blocks {
		if b.language != "text" {
			continue
		}
		for line := range strings.Lines(b.code) {
			pattern := regexp.QuoteMeta(strings.Join(strings.Fields(line), " "))
			found := regexp.MustCompile(strings.NewReplacer("…", ".*", " ", " +").Replace(pattern)).FindStringIndex(output)
			if found == nil {
				t.Fatalf("%s:%d shows %q, which its commands don't print there", p.name, b.line, line)
			}
			output = output[found[1]:]
		}
	}
}

func TestABlockThatFailsFailsItsPage(t *testing.T) {
	r := newReader(t)
	for markdown, passes := range map[string]bool{
		"```sh\ntrue\n```": true,
		"<!-- not run: it fails -->\n```sh\nfalse\n```": true,
		"```sh\nfalse\ntrue\n```":                       false,
		"```sh\nfalse | cat\n```":                       false,
		"```sh\nfalse && true\n```\n```sh\ntrue\n```":   false,
		"```sh\nmake clean\n```":                        false,
		"```sh\nsudo true\n```":                         false,
	} {
		if _, err := r.shell(r.home, script(parsePage("page.md", []byte(markdown)))); (err == nil) != passes {
			t.Errorf("%q gave %v", markdown, err)
		}
	}
}
