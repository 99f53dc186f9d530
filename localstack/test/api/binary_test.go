package api

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/countersign/countersign/functions/signer"
	"github.com/countersign/countersign/localstack/internal/awstest"
	"github.com/countersign/countersign/localstack/internal/programs"
	"github.com/countersign/countersign/shared/wire"
)

// A program is countersign-local with a data folder.
type program struct {
	t            *testing.T
	binary, data string
	env          []string
}

func (p program) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(p.t.Context(), p.binary, append([]string{"--data", p.data}, args...)...)
	cmd.Env = append(programs.Env(p.t.TempDir()), p.env...)
	return cmd
}

type process struct {
	*exec.Cmd
	url string
	log *logBuffer
}

func (p program) start(args ...string) process {
	p.t.Helper()
	cmd, stderr := p.command(args...), new(logBuffer)
	cmd.Stderr = stderr
	stdout := must(cmd.StdoutPipe())
	must(0, cmd.Start())
	p.t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has killed it
	url, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		p.t.Fatalf("it ended (%v) saying %s", cmd.Wait(), stderr)
	}
	return process{cmd, strings.TrimSpace(url), stderr}
}

func (p process) end(signal os.Signal) error {
	must(0, p.Process.Signal(signal))
	defer http.DefaultClient.CloseIdleConnections()
	return p.Wait()
}

// admin reads an env file as a user does.
func (p program) admin(org string) client {
	p.t.Helper()
	file := filepath.Join(p.data, org+".env")
	if mode := must(os.Stat(file)).Mode(); mode != 0o600 {
		p.t.Errorf("%s has mode %v", file, mode)
	}
	out := must(exec.Command("sh", "-c", `. "$0" && printenv KIWI_API_URL && printenv KIWI_TOKEN`, file).Output())
	values := strings.Fields(string(out))
	return client{p.t, values[0], values[1]}
}

func (p program) refuses(cause string, args ...string) {
	p.t.Helper()
	cmd := p.command(args...)
	if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 2 || !bytes.Contains(out, []byte(cause)) {
		p.t.Errorf("%q: got %v, %s; want exit 2 and %q", args, cmd.ProcessState, out, cause)
	}
}

var binaryTests = map[string]func(*testing.T, program){
	"kill -9": survivesKill, "restarts": restarts, "keys": choosesKeys, "aws": usesAWS, "refusals": refusesBadStarts,
	"webhook key": keepsWebhookKey, "first key": adoptsUnsignedRecords, "forged table": refusesAForgedTable,
	"terminal": keepsRequestsOffATerminal, "restored table": revivesNothing,
}

func TestBinary(t *testing.T) {
	binary := programs.Local.Path(t)
	for name, test := range binaryTests {
		t.Run(name, func(t *testing.T) {
			test(t, program{t: t, binary: binary, data: filepath.Join(t.TempDir(), "new folder")})
		})
	}
}

func survivesKill(t *testing.T, p program) {
	server := p.start()
	admin := p.admin("demo")
	h, key := admin.host(), admin.keys()[0].ID

	var mu sync.Mutex
	var acknowledged []string
	for round := range 3 {
		var writers sync.WaitGroup
		for writer := range 8 {
			writers.Go(func() {
				for i := 0; ; i++ {
					job := fmt.Sprintf("%d-%d-%d", round, writer, i)
					a, err := h.try(postAttestations, h.sign(job))
					if err != nil {
						return
					}
					if a.status/100 != 2 {
						t.Errorf("%d %s", a.status, a.body)
						return
					}
					mu.Lock()
					acknowledged = append(acknowledged, job)
					mu.Unlock()
				}
			})
		}
		eventually(t, "some records", func() bool {
			mu.Lock()
			defer mu.Unlock()
			return len(acknowledged) >= 30*(round+1)
		})
		_ = server.end(syscall.SIGKILL)
		writers.Wait()
		server = p.start()
		h.url = server.url
	}

	admin = p.admin("demo")
	eventually(t, "every acknowledged record", func() bool {
		jobs := admin.chain()
		return !slices.ContainsFunc(acknowledged, func(job string) bool { return !slices.Contains(jobs, job) })
	})
	jobs := slices.Sorted(slices.Values(admin.chain()))
	if len(slices.Compact(slices.Clone(jobs))) != len(jobs) || admin.keys()[0].ID != key {
		t.Errorf("a job is there twice, or the key changed: %q", jobs)
	}
}

func restarts(t *testing.T, p program) {
	first := p.start("--org", "a", "--org", "b")
	a := p.admin("a")
	h := p.admin("b").host()
	if err := first.end(syscall.SIGTERM); err != nil {
		t.Errorf("a graceful stop gave %v", err)
	}

	// This is also what a crash between creating an org and writing its file leaves.
	must(0, os.Remove(filepath.Join(p.data, "b.env")))
	second := p.start("--org", "b")
	if second.url != first.url {
		t.Errorf("the URL went from %s to %s", first.url, second.url)
	}
	if hosts := decoded[wire.List[wire.Daemon]](p.admin("b").get("/api/v1/daemons")).Items; len(hosts) != 1 || hosts[0].ID != h.daemon.ID {
		t.Errorf("the new token lists %v", hosts)
	}
	must(0, second.end(os.Interrupt))

	// Should someone else have taken the port, that serves as well.
	if taken, err := net.Listen("tcp", strings.TrimPrefix(second.url, "http://")); err == nil {
		defer taken.Close()
	}
	third := p.start("--org", "b")
	if moved := p.admin("a"); third.url == second.url || moved.url != third.url || moved.token != a.token {
		t.Errorf("serving at %s, a.env went from %v to %v", third.url, a, moved)
	}
}

func choosesKeys(t *testing.T, p program) {
	server := p.start("--unsigned")
	if keys := p.admin("demo").keys(); len(keys) != 0 {
		t.Errorf("unsigned, it publishes %v", keys)
	}
	must(0, server.end(syscall.SIGTERM))

	seed := [32]byte{7}
	p.env = []string{signer.EnvSigningKey + "=" + base64.StdEncoding.EncodeToString(seed[:])}
	p.refuses("--unsigned contradicts", "--unsigned")
	p.start()
	if keys, want := p.admin("demo").keys(), must(signer.Local(seed).Key(t.Context())); len(keys) != 1 || keys[0].ID != want.ID {
		t.Errorf("it publishes %v", keys)
	}
}

// session starts the program, has do call it, and stops it.
func (p program) session(do func(url string), args ...string) {
	server := p.start(args...)
	do(server.url)
	must(0, server.end(syscall.SIGTERM))
}

func (h host) at(url string) host {
	h.url = url
	return h
}

func adoptsUnsignedRecords(t *testing.T, p program) {
	var a, b host
	p.session(func(string) {
		a, b = p.admin("a").host(), p.admin("b").host()
		a.attest(a.sign("unsigned")).is(http.StatusCreated)
		b.attest(b.sign("unsigned")).is(http.StatusCreated)
	}, "--unsigned", "--org", "a", "--org", "b")
	p.session(func(url string) { a.at(url).attest(a.sign("signed")).is(http.StatusCreated) }, "--org", "a")
	// An org that was idle all through the first start with a key has not missed its chance.
	p.session(func(url string) {
		b.at(url).attest(b.sign("signed")).is(http.StatusCreated)
		if jobs := append(p.admin("a").chain(), p.admin("b").chain()...); len(jobs) != 4 {
			t.Errorf("the chains hold %q", jobs)
		}
	}, "--org", "a")
}

func refusesAForgedTable(t *testing.T, p program) {
	var h host
	var forged string
	p.session(func(string) {})
	// The forger can write the table, and has no key.
	forger := program{t, p.binary, t.TempDir(), nil}
	move := func(from, to program) {
		for _, name := range []string{"table.db", "demo.env"} {
			must(0, os.Rename(filepath.Join(from.data, name), filepath.Join(to.data, name)))
		}
	}
	forger.session(func(string) {
		h = forger.admin("demo").host()
		forged = h.attest(h.sign("forged")).is(http.StatusCreated).header.Get(wire.RecordHashHeader)
	}, "--unsigned")
	move(forger, p)

	refuses := func(url string) {
		h.at(url).attest(h.sign("job")).refused(http.StatusServiceUnavailable, wire.CodeUnavailable, forged)
		h.at(url).get("/api/v1/checkpoint").refused(http.StatusServiceUnavailable, wire.CodeUnavailable, "somebody rewrote the table")
	}
	p.session(refuses)
	// A new folder, such as a container's, has never seen this table served with no key.
	fresh := program{t, p.binary, t.TempDir(), nil}
	move(p, fresh)
	fresh.session(refuses)
	move(fresh, p)
	p.env = []string{signer.EnvAdopt + "=" + forged}
	p.session(func(url string) { h.at(url).attest(h.sign("job")).is(http.StatusCreated) })
}

func keepsWebhookKey(t *testing.T, p program) {
	server := p.start()
	github := p.admin("demo").hook()
	_ = server.end(syscall.SIGKILL)
	server = p.start()
	github.url = server.url
	github.ping().is(http.StatusOK)
	must(0, server.end(syscall.SIGTERM))
	if bytes.Contains(must(os.ReadFile(filepath.Join(p.data, "table.db"))), []byte(github.secret)) {
		t.Error("the table holds the secret")
	}
	must(0, os.WriteFile(filepath.Join(p.data, "webhook.key"), nil, 0o600))
	p.refuses("org webhook-secret")
}

func usesAWS(t *testing.T, p program) {
	aws := awstest.Start(t)
	p.env = append(aws.Env(), signer.EnvKMSKeyID+"=", "KIWI_WEBHOOK_KMS_KEY_ID=", "KIWI_TABLE="+aws.TableName+"-own")
	server := p.start("--aws")
	h := p.admin("demo").host()
	h.attest(h.sign("a")).is(http.StatusCreated)
	github := p.admin("demo").hook()
	_ = server.end(syscall.SIGKILL)

	h.url = p.start("--aws").url
	github.url = h.url
	github.ping().is(http.StatusOK)
	h.attest(h.sign("b")).is(http.StatusCreated)
	calls := map[string]int{}
	for _, call := range aws.Calls() {
		calls[call.Operation]++
	}
	if jobs := p.admin("demo").chain(); len(jobs) != 2 || calls["Sign"] < 2 || calls["Decrypt"] != 1 || calls["TransactWriteItems"] < 2 {
		t.Errorf("the chain holds %q after the calls %v", jobs, calls)
	}
}

func refusesBadStarts(t *testing.T, p program) {
	p.refuses("--data is missing", "--data", "")
	p.refuses("a name must be", "--org", "../up")
	noEndpoint := p
	noEndpoint.env = []string{"AWS_ENDPOINT_URL="} // with no region either, the SDK has nowhere to go
	noEndpoint.refuses("AWS_ENDPOINT_URL", "--aws")
	p.refuses("--listen", "--listen", "127.0.0.1")
	p.refuses("--behind-proxy", "--listen", ":0")
	server := p.start()
	p.refuses("another countersign-local")
	must(0, server.end(syscall.SIGTERM))
	must(0, os.WriteFile(filepath.Join(p.data, "signing.key"), nil, 0o600))
	p.refuses("restore it")
}

func keepsRequestsOffATerminal(t *testing.T, p program) {
	server := p.start()
	p.admin("demo").keys()
	must(0, server.end(syscall.SIGTERM))
	if log := fmt.Sprint(server.Stderr); !strings.Contains(log, wire.KeysPath) {
		t.Errorf("a pipe got no line for the request: %s", log)
	}

	cmd := p.command()
	terminal := must(pty.Start(cmd))
	defer terminal.Close()
	screen := bufio.NewReader(terminal)
	first := must(screen.ReadString('\n'))
	p.admin("demo").keys()
	must(0, process{Cmd: cmd}.end(syscall.SIGTERM))
	rest, _ := io.ReadAll(screen) // Linux ends a closed terminal with an error
	if !strings.HasPrefix(first, "http://") || len(rest) > 0 {
		t.Errorf("a terminal got more than the URL: %s%s", first, rest)
	}
}
