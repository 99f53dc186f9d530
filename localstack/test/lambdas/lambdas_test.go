// Package lambdas runs each built bootstrap under AWS's runtime interface
// emulator and replays the sample events at it.
package lambdas

import (
	"bytes"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/ledger/ledgertest"
	"github.com/countersign/countersign/functions/signer"
	"github.com/countersign/countersign/localstack/internal/awstest"
	"github.com/countersign/countersign/localstack/internal/oidctest"
	"github.com/countersign/countersign/localstack/internal/programs"
	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/verify"
	"github.com/countersign/countersign/shared/wire"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func decoded[T any](t *testing.T, text []byte) (v T) {
	t.Helper()
	if err := json.Unmarshal(text, &v); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return v
}

// buildEmulator builds AWS's runtime interface emulator, which has a module of its own.
func buildEmulator(t *testing.T) string {
	bin := t.TempDir()
	cmd := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w", "-o", bin+"/", "tool")
	cmd.Dir, cmd.Env = "testdata/emulator", append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("building the emulator: %v\n%s", err, out)
	}
	return filepath.Join(bin, "aws-lambda-rie")
}

// freeAddresses returns two, since the emulator can't be handed a listener.
func freeAddresses() (string, string) {
	a, b := must(net.Listen("tcp", "127.0.0.1:0")), must(net.Listen("tcp", "127.0.0.1:0"))
	defer a.Close()
	defer b.Close()
	return a.Addr().String(), b.Addr().String()
}

// emulate starts a function and returns a way to invoke it, one event at a time.
func emulate(t *testing.T, emulator, name string, env []string) func(event []byte) []byte {
	root := t.TempDir()
	bootstrap, output := filepath.Join(root, "bootstrap"), must(os.Create(filepath.Join(root, "output")))
	must(0, os.Symlink(programs.Lambda(name).Path(t), bootstrap))
	front, back := freeAddresses()
	cmd := exec.Command(emulator, "--runtime-interface-emulator-address", front, "--runtime-api-address", back, bootstrap)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = root, append(env, "HOME="+root, programs.RaceOptions), output, output
	must(0, cmd.Start())
	t.Cleanup(func() {
		// The bootstrap exits once its runtime API has gone.
		_ = cmd.Process.Signal(syscall.SIGKILL)
		_ = cmd.Wait()
		output.Close()
		if t.Failed() {
			t.Logf("%s wrote:\n%s", name, must(os.ReadFile(output.Name())))
		}
	})
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		conn, err := net.Dial("tcp", front)
		if err == nil {
			conn.Close()
			break
		}
		if time.Now().After(deadline) {
			t.Fatalf("the emulator did not start: %v", err)
		}
	}
	return func(event []byte) []byte {
		resp, err := http.Post("http://"+front+"/2015-03-31/functions/function/invocations", wire.JSON, bytes.NewReader(event))
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		return must(io.ReadAll(resp.Body))
	}
}

// leavePending accepts the sample events' job while KMS is down, which leaves it to the sweep.
func leavePending(t *testing.T, aws *awstest.AWS) {
	key, encode := ed25519.NewKeyFromSeed(make([]byte, 32)), base64.StdEncoding.EncodeToString
	invite := must(aws.Tenants().CreateInvite(t.Context(), "acme", wire.InviteRequest{})).Secret
	host := must(aws.Tenants().Enrol(t.Context(), wire.EnrolRequest{
		Invite: invite, PublicKey: encode(key[32:]), Proof: encode(ed25519.Sign(key, wire.EnrolMessage(invite))),
	}))
	r := record.Record{JobID: "job-1"}
	r.OrgID, r.Execution.DaemonID = "acme", record.Known(host.ID)
	r.Delivery.PRURL = record.Known("https://github.com/acme/shop/pull/7")
	a := must(record.ParseAttestation(must(record.Attest(r, key))))
	aws.FailKMS(true)
	defer aws.FailKMS(false)
	result := ledger.New(aws.Table(), aws.Ring(), slog.New(slog.DiscardHandler)).Append(t.Context(), "acme", ledger.Execution(a))[0]
	if result.Err != nil || result.Sealed != nil {
		t.Fatalf("got %+v, want it pending", result)
	}
}

func TestBootstraps(t *testing.T) {
	t.Run("answer the sample events", answerSamples)
	t.Run("stop at start on a bad key setting", func(t *testing.T) {
		for _, name := range []string{"api", "keys", "sweep", "webhook"} {
			cmd := exec.Command(programs.Lambda(name).Path(t))
			cmd.Env = append(awstest.Start(t).Env(), signer.EnvSigningKey+"=a-second-key")
			out, err := cmd.CombinedOutput()
			if err == nil || !bytes.Contains(out, []byte("keep one")) || bytes.Contains(out, []byte("a-second-key")) {
				t.Errorf("%s: %v, %s", name, err, out)
			}
		}
	})
}

func answerSamples(t *testing.T) {
	emulator := buildEmulator(t)
	aws := awstest.Start(t)
	token := must(aws.Tenants().CreateOrg(t.Context(), "acme")).Secret
	secret := must(aws.Tenants().WebhookSecrets(aws.WebhookKey()).Rotate(t.Context(), "acme")).Secret
	leavePending(t, aws)

	github := oidctest.Start()
	defer github.Close()
	functions := map[string]func([]byte) []byte{}
	for _, name := range []string{"api", "keys", "sweep", "webhook"} {
		functions[name] = emulate(t, emulator, name, append(aws.Env(), "KIWI_OIDC_ISSUER="+github.URL))
	}
	replayed := map[string]bool{}
	replay := func(sample string) []byte {
		file := fmt.Sprintf("../../../events/%s.json", sample)
		function, _, _ := strings.Cut(sample, "-")
		replayed[file] = true
		event, mac := must(os.ReadFile(file)), hmac.New(sha256.New, []byte(secret))
		mac.Write([]byte(decoded[events.APIGatewayV2HTTPRequest](t, event).Body))
		filled := strings.NewReplacer("cstok_REPLACE_ME", token, "sha256=REPLACE_ME", fmt.Sprintf("sha256=%x", mac.Sum(nil)))
		return functions[function]([]byte(filled.Replace(string(event))))
	}
	request := func(sample string, status int) []byte {
		t.Helper()
		text := replay(sample)
		answer := decoded[events.APIGatewayV2HTTPResponse](t, text)
		if answer.StatusCode != status {
			t.Fatalf("%s: got %s, want %d", sample, text, status)
		}
		return []byte(answer.Body)
	}

	caller := decoded[wire.Caller](t, request("api-whoami", http.StatusOK))
	if caller.OrgID != "acme" || caller.Scope != wire.ScopeAdmin {
		t.Errorf("whoami says %+v", caller)
	}
	if invite := decoded[wire.Invite](t, request("api-invite", http.StatusCreated)); invite.FleetID != "ci" || invite.Secret == "" {
		t.Errorf("the invite is %+v", invite)
	}
	request("api-record", http.StatusAccepted)
	request("webhook-merge", http.StatusOK)
	if text := replay("sweep"); decoded[ledger.Report](t, text) != (ledger.Report{Sealed: 1}) {
		t.Errorf("the sweep reports %s", text)
	}
	keys := decoded[keyset.Set](t, request("keys", http.StatusOK))
	if _, err := verify.Record(request("api-record", http.StatusOK), verify.Options{Keys: keys, Org: "acme"}); err != nil {
		t.Error(err)
	}
	if chain := ledgertest.Chain(t, aws.Table(), aws.Ring(), "acme"); chain["mrg_job-1_42_7"].Seq != int64(len(chain)) {
		t.Errorf("the sweep left %d records, and no link for the merge", len(chain))
	}
	exchangeIdentities(t, functions["api"], github, token)

	for _, file := range must(filepath.Glob("../../../events/*.json")) {
		if !replayed[file] {
			t.Errorf("%s is not replayed", file)
		}
	}
}
