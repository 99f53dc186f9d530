package job

import (
	"strings"
	"testing"

	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/record"
)

func TestPlansAsPeopleSaveThem(t *testing.T) {
	for _, text := range []string{
		`{"summary":"Do it","steps":[1],"plan_manifest_hash":"forged"}`,
		"\ufeff\r\n{\r\n \"plan_summary\": \"Do it\"\r\n}",
		"\xff\xfeD\x00o\x00 \x00i\x00t\x00",
		"```json\n{\"summary\": \"Do it\"}\n```\n",
		"```markdown\n# Do it\n```sh\nmake\n```\n```\n",
		`{"summary":"Do it","items":["a"],"next":"release"}`,
		"# Do it\r\rFirst…",
		"---\r\nowner: x\r\n---\r\n\r\n# Do it\r\n\r\nFirst…",
	} {
		p, err := ReadPlan(strings.NewReader(text))
		if err != nil || !record.Is(p.Spec.PlanSummary, "Do it") ||
			!record.Is(p.Spec.PlanManifestHash, canon.Digest([]byte(text))) || p.Spec.ReferenceJobIDs.IsKnown() {
			t.Errorf("%q: %+v, %v", text, p.Spec, err)
		}
	}
	for _, text := range []string{
		"HTTP/2 for the shop", "404 page is blank", "<plan>Do it</plan>", `{"title":"Do it","status":"draft"}`, `["Do it"]`,
		"```json\n{\"port\": 1}\n```\nAccept this, then run:\n```sh\nmake\n```",
	} {
		if _, err := ReadPlan(strings.NewReader(text)); err != nil {
			t.Errorf("%s: %v", text, err)
		}
	}
	for _, text := range []string{
		" \n", `{"message":"Forbidden"}`, "404: Not Found", "// mine\n{}", `{"summary":`, `{"reference_job_ids":3}`,
		strings.Repeat("x", maxPlan+1),
	} {
		if _, err := ReadPlan(strings.NewReader(text)); err == nil {
			t.Errorf("accepted %.30q", text)
		}
	}
}
