package released

import (
	"crypto/rand"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/localstack/internal/awstest"
	"github.com/countersign/countersign/localstack/internal/proxytest"
	"github.com/countersign/countersign/shared/wire"
)

var (
	newRelease  = flag.String("release", "", "first write the fixtures of a new release, under this `name`")
	newPrograms = flag.String("programs", "", "the absolute `folder` with that release's countersign and countersign-local")
)

// writeRelease has a release's programs write its fixtures.
func writeRelease(t *testing.T, dir, programs string) {
	for _, name := range []string{"countersign", "countersign-local"} {
		if _, err := os.Stat(filepath.Join(programs, name)); err != nil || !filepath.IsAbs(programs) {
			t.Fatalf("give -programs the absolute path of a folder that holds %s", name)
		}
	}
	if err := os.Mkdir(dir, 0o755); err != nil {
		t.Fatalf("%v; a release's fixtures are written once", err)
	}
	keys := new(kmsKeys)
	rand.Read(keys.Signing[:])
	rand.Read(keys.Webhook[:])
	writeSite(t, &site{dir: filepath.Join(dir, "local")}, programs)
	writeSite(t, &site{dir: filepath.Join(dir, "dynamodb"), KMS: keys}, programs)
	writeHooks(t, filepath.Join(dir, "hooks.tar.gz"), programs)
}

// A writer takes a new site through its life, up to the upgrade.
type writer struct {
	*site
	t           *testing.T
	admin, host shell
	// hosts is the folder of the two homes.
	hosts   string
	network *network
	aws     *awstest.AWS
}

func writeSite(t *testing.T, s *site, programs string) {
	// Not under TMPDIR, which may name its user: this path gets into the fixtures.
	home, err := os.MkdirTemp("/tmp", "countersign-release-")
	check(t, err, os.Mkdir(s.dir, 0o755))
	defer os.RemoveAll(home)
	w := &writer{site: s, t: t, hosts: filepath.Join(home, "hosts")}
	sh := newShell(t, home, filepath.Join(programs, "countersign"))

	plane, program := sh, "countersign-local --data data --org "+org
	if s.KMS != nil {
		w.aws = s.startAWS(t)
		plane, program = sh.with(w.aws.Env()...), program+" --aws"
	}
	url, stop := plane.serve(program)
	w.network = &network{plane: proxytest.To(url)}
	front := httptest.NewServer(w.network)
	defer front.Close()
	s.URL = front.URL
	s.AdminToken = sh.ok(`. data/` + org + `.env && echo "$KIWI_TOKEN"`)
	sh = sh.with("KIWI_API_URL=" + s.URL)
	w.admin = sh.with("KIWI_TOKEN=" + s.AdminToken)
	w.host = sh.with("KOLO_HOME=" + filepath.Join(w.hosts, "builder")).inNewRepo()

	w.setUpOrg()
	w.setUpHost()
	w.work()
	w.saveEvidence()
	w.leaveWorkUndone()

	stop()
	s.WrittenAt = time.Now().UTC()
	pack(t, w.hosts, s.file("hosts.tar.gz"))
	if w.aws != nil {
		dumpItems(t, w.aws, s.file("items.json.gz"))
	} else {
		pack(t, filepath.Join(home, "data"), s.file("data.tar.gz"))
	}
	text, err := json.Marshal(s, json.Deterministic(true), jsontext.WithIndent("  "))
	check(t, err)
	write(t, s.file("site.json"), string(text)+"\n")
}

func (w *writer) setUpOrg() {
	w.ReadToken = w.admin.ok("countersign org token create --scope read --name reports")
	token := decode[wire.Token](w.t, w.admin.ok("countersign org token create --scope admin --name leaked --json"))
	w.admin.ok("countersign org token revoke " + token.ID)
	w.RevokedToken = token.Secret

	w.Invite = w.admin.ok("countersign org invite --mode managed --fleet ci --expires 30d")
	w.UsedInvite = w.admin.ok("countersign org invite --mode byoc")
	invite := decode[wire.Invite](w.t, w.admin.ok("countersign org invite --json"))
	w.admin.ok("countersign org invite revoke " + invite.ID)
	w.RevokedInvite = invite.Secret
	w.WebhookSecret = w.admin.ok("countersign org webhook-secret")

	revoked := w.host.with("KOLO_HOME=" + filepath.Join(w.hosts, "revoked"))
	revoked.ok("countersign enroll --name revoked " + w.admin.ok("countersign org invite"))
	revoked.ok(attest("of-revoked-host"))
	record := revoked.ok("countersign show of-revoked-host --json")
	w.admin.ok("countersign org hosts revoke " + decode[sealed](w.t, record).Execution.DaemonID)
}

func (w *writer) setUpHost() {
	w.host.ok("countersign enroll --name builder " + w.UsedInvite)

	prefix := "/tmp/countersign-released-" + filepath.Base(filepath.Dir(w.dir))
	rules, added := prefix+"-rules.md", prefix+"-added.md"
	w.Policy = map[string]string{rules: "Never skip a test.\n", added: "Ask before a release.\n"}
	w.installPolicy(w.t)
	write(w.t, filepath.Join(w.hosts, "builder", "config.json5"), fmt.Sprintf(`// The builder's settings.
{
  integrity: {paths: [%q], repoPaths: ["**/AGENTS.md"]},
  record: {task: 'digest'},
}
`, rules))
	w.host.ok("countersign integrity init && countersign integrity update " + added)

	gateway, stop := w.host.serve("countersign serve --listen 127.0.0.1:0")
	defer stop()
	asked := rpc(w.t, gateway, "", "device.pair.request", `{"name": "phone", "scopes": ["operator.read"]}`)
	w.host.ok(fmt.Sprint("countersign devices approve ", asked["id"]))
	w.DeviceToken = rpc(w.t, gateway, "", "device.pair.collect", fmt.Sprintf(`{"claim": %q}`, asked["claim"]))["token"].(string)
}

// work ends with every record sealed and proven, and the audit log anchored.
func (w *writer) work() {
	// This many events make the gate keep a bookmark.
	w.host.ok(`for i in $(seq 40); do echo '{"action": "deploy.start"}'; done | countersign audit append`)
	w.host.ok("countersign enroll --replace-key")
	w.host.ok(`countersign run --job-id run-pass --task 'Raise the price' --guard 'grep 6 price && echo the guard spoke' \
		--deliver 'git commit -qam Raise && echo ` + mergedPR + `' -- sh -c 'echo 6 >price; echo the agent spoke'`)
	w.host.exits(1, `countersign run --job-id run-fail --task 'Raise it again' --guard 'grep 6 price' --sandbox none -- sh -c 'echo 7 >price'`)
	w.host.ok(attest("attest-pass", `"intent": {"idempotency_key": "key-1"}`, `"verification": {"final_outcome": "pass"}`))
	w.host.ok(attest("attest-fail", `"verification": {"final_outcome": "fail"}`))

	github, ctx := w.webhook(w.URL), w.t.Context()
	head := w.host.ok("git rev-parse HEAD")
	w.MergeCommit = w.host.ok("git commit-tree -m Merge -p HEAD~ -p HEAD 'HEAD^{tree}'")
	check(w.t, github.Approve(ctx, mergedPR, "reviewer", head), github.Merge(ctx, mergedPR, "maintainer", head, w.MergeCommit))
	if w.aws != nil { // the embedded table's items can't be made younger, so it would drop these
		other := strings.Repeat("a", 40)
		check(w.t, github.Approve(ctx, waitingPR, "reviewer", other), github.Merge(ctx, waitingPR, "maintainer", other, strings.Repeat("b", 40)))
	}
	w.host.ok(`echo '{"action": "deploy.end"}' | countersign audit append && countersign sync`)
}

func (w *writer) saveEvidence() {
	auditor := w.admin
	auditor.dir = w.dir
	auditor.ok(`countersign export --save-checkpoint chain.checkpoint >chain.jsonl &&
		countersign bundle run-pass >bundle.json && countersign org hosts list --keys >hosts.json`)
	req, err := http.NewRequestWithContext(w.t.Context(), http.MethodGet, w.URL+wire.KeysPath, nil)
	check(w.t, err)
	write(w.t, w.file("keys.json"), send(w.t, req))
}

// leaveWorkUndone stops a record at each step of its way to the chain. Each job is named for where it stopped.
func (w *writer) leaveWorkUndone() {
	w.host.ok(attest("unproven"), "sealed") // the host has just checked the control plane, so it doesn't now
	if w.aws != nil {
		w.aws.FailKMS(true)
		w.host.ok(attest("unsealed"), "unsealed accepted")
	}

	w.network.state.Store(down)
	w.host.exits(2, "countersign sync")
	w.host.ok(`grep -q '"pending"' "$KOLO_HOME/anchor/state.json"`)

	w.network.state.Store(losingAnswers)
	w.host.ok(attest("unanswered"), "unanswered spooled")

	w.network.state.Store(down)
	w.host.ok(`countersign run --job-id spooled --task 'Wait in the spool' --guard true --sandbox none -- echo the agent waited`)
	run := w.host.command(`exec countersign run --job-id abandoned --task 'Be killed' --guard true --sandbox none -- \
		sh -c 'touch ../started; exec sleep 60'`)
	check(w.t, run.Start())
	w.host.await("test -e ../started")
	check(w.t, run.Process.Kill())
	_ = run.Wait() // it was killed
	w.host.ok(`cd "$KOLO_HOME" && ls running/abandoned/* spool/unanswered.json spool/spooled.json secrets/witness/*/owed/*`)
}

// A network stands between the hosts and the control plane.
type network struct {
	plane http.Handler
	state atomic.Int32
}

// A network's states.
const (
	up = iota
	down
	losingAnswers
)

func (n *network) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch n.state.Load() {
	case up:
		n.plane.ServeHTTP(w, r)
	case losingAnswers:
		n.plane.ServeHTTP(httptest.NewRecorder(), r)
		w.WriteHeader(http.StatusServiceUnavailable)
	case down:
		w.WriteHeader(http.StatusServiceUnavailable)
	}
}
