package sandbox

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/shared/record"
)

// onNetwork returns a sandbox with an empty work tree.
func onNetwork(tb testing.TB, o Options) *Sandbox {
	root := tb.TempDir()
	o.WorkTree, o.Dir, o.State, o.Scratch = root+"/work", root+"/work", root+"/state", root+"/state/job"
	o.Env = []string{"PATH=/usr/bin:/bin", "HOME=" + root + "/home"}
	for _, dir := range []string{o.WorkTree, o.Scratch, root + "/home"} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			tb.Fatal(err)
		}
	}
	box, err := New(o)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = box.Close() })
	if err := box.Check(Step{}); err != nil {
		tb.Skip(err)
	}
	if _, err := os.Stat("/usr/bin/curl"); err != nil {
		tb.Skip("curl is not installed")
	}
	return box
}

func runAs(box *Sandbox, role Role, script string) (string, error) {
	var out bytes.Buffer
	cmd := exec.Command("/bin/sh", "-ec", script)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = "/", box.userEnv, &out, &out
	if err := box.Launcher(Step{Role: role})(cmd); err != nil {
		return "", err
	}
	err := cmd.Wait()
	return out.String(), err
}

// webServer answers /N with that many bytes.
func webServer(tb testing.TB) (address string) {
	block := make([]byte, 1<<20)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		size, _ := strconv.Atoi(r.URL.Path[1:])
		w.Header().Set("Content-Length", strconv.Itoa(size))
		for ; size > 0; size -= len(block) {
			_, _ = w.Write(block[:min(size, len(block))])
		}
	}))
	tb.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func TestEachRoleHasItsOwnReach(t *testing.T) {
	model, registry, other := webServer(t), webServer(t), webServer(t)
	box := onNetwork(t, Options{Hosts: []string{registry}, AgentNeeds: agent.Needs{Hosts: []string{model}}})
	for role, want := range map[Role]string{
		Git: "", Actor: "model registry", Critic: "registry", Guard: "registry", Delivery: "model registry other",
	} {
		got, err := runAs(box, role, fmt.Sprintf(
			`reach() { if curl -fs $2; then echo $1; fi; }; reach model %s; reach registry %s; reach other %s`, model, registry, other))
		if strings.Join(strings.Fields(got), " ") != want || err != nil {
			t.Errorf("role %d reached %q, not %q: %v", role, got, want, err)
		}
	}
}

// Nothing is dialled: the listeners show in the kernel's tables.
func TestListenersStandWhereProgramsLook(t *testing.T) {
	box := onNetwork(t, Options{Hosts: []string{"192.0.2.7:5432", "name.test:8080"}})
	out, err := runAs(box, Guard, `grep -q 192.0.2.7 /proc/net/fib_trie; grep -q 070200C0:1538 /proc/net/tcp
		if grep :1F90 /proc/net/tcp; then false; fi
		getent hosts name.test | grep -q 127.77.1.1; grep -q 01014D7F:1F90 /proc/net/tcp
		getent hosts $(uname -n) | grep -q 127.0.0.1`)
	if hosts := fmt.Sprint(box.Facts().Hosts); err != nil || hosts != "[{name.test true 0}]" {
		t.Errorf("%v, with %s on record\n%s", err, hosts, out)
	}
}

func BenchmarkNetwork(b *testing.B) {
	const size, connections = 1 << 30, 1000
	server := webServer(b)
	for _, way := range []struct{ name, network, flags string }{
		{"direct", record.NetworkAllow, ""},
		{"listener", record.NetworkListed, ""},
		{"tunnel", record.NetworkListed, "--noproxy '' --proxytunnel"},
		{"plain", record.NetworkListed, "--noproxy ''"},
	} {
		box := onNetwork(b, Options{Network: way.network, Hosts: []string{server}})
		measure := func(name string, bytes int64, script string) {
			b.Run(way.name+"/"+name, func(b *testing.B) {
				b.SetBytes(bytes)
				for b.Loop() {
					if out, err := runAs(box, Guard, script); err != nil {
						b.Fatal(err, out)
					}
				}
			})
		}
		measure("start", 0, "true")
		measure("throughput", size, fmt.Sprintf("curl -fsS %s -o /dev/null %s/%d", way.flags, server, size))
		measure("1000-connections", 0, fmt.Sprintf("curl -fsS %s -H 'Connection: close' '%s/0?[1-%d]'", way.flags, server, connections))
	}
}
