package manual_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/ledger/ledgertest"
	"github.com/countersign/countersign/localstack/internal/awstest"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/record/recordtest"
)

func TestNodeRecipeVerifiesARecordSealedThroughKMS(t *testing.T) {
	need(t, "node")
	page, err := os.ReadFile("../../../docs/formats.md")
	if err != nil {
		t.Fatal(err)
	}
	_, recipe, _ := strings.Cut(string(page), "```js\n")
	recipe, _, _ = strings.Cut(recipe, "```")

	aws, job := awstest.Start(t), recordtest.Job("acme", "job")
	job.Intent.Task = record.Known(strings.Repeat("<a> & \u2028 😀 ﬁ \"\\\n", 400))
	job.Execution.Workers.Or(nil)[0].CostUSD = record.Known(0.00001)
	result := ledgertest.New(aws.Table(), aws.Ring()).Append(t.Context(), "acme", ledger.Execution(recordtest.Attest(job)))[0]
	keys, err := aws.Ring().Set(t.Context())
	if err != nil || result.Sealed == nil || len(result.Sealed.Body) <= 4096 {
		t.Fatalf("%v, %+v", err, result)
	}
	keysJSON, _ := keys.MarshalJSON()
	good := string(result.Sealed.Body) + "\n"

	for text, want := range map[string]string{
		good: "verified: org acme, seq 1, " + result.Sealed.Hash,
		strings.Replace(good, `"pass"`, `"fail"`, 1):                                              "Error: bad record_signature",
		strings.Replace(good, `"org_id"`, `"org_id":"other","org_id"`, 1):                         "Error: not the record as it was served",
		strings.Replace(good, recordtest.Attest(job).Record.ExecSignature.Sig[:8], "AAAAAAAA", 1): "Error: bad exec_signature",
	} {
		dir := t.TempDir()
		for name, content := range map[string]string{"verify.mjs": recipe, "record.json": text, "keys.json": string(keysJSON)} {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		node := exec.CommandContext(t.Context(), "node", "verify.mjs", "record.json", "keys.json")
		node.Dir = dir
		if out, err := node.CombinedOutput(); !strings.Contains(string(out), want) || (err == nil) != (text == good) {
			t.Errorf("got %v and %s, want %q", err, out, want)
		}
	}
}
