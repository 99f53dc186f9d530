package record_test

import (
	stdjson "encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/record/recordtest"
)

func TestNothingIsInvented(t *testing.T) {
	text, err := stdjson.Marshal([]any{record.Intent{}, record.GoverningSpec{}, record.Subject{}, record.Execution{},
		record.Worker{}, record.Step{}, record.Verification{}, record.Delivery{}})
	var tree any
	if err := errors.Join(err, stdjson.Unmarshal(text, &tree)); err != nil {
		t.Fatal(err)
	}
	leaves := 0
	var walk func(v any)
	walk = func(v any) {
		if object, ok := v.(map[string]any); ok {
			for _, member := range object {
				walk(member)
			}
			return
		}
		leaves++
		if v != record.Unknown {
			t.Errorf("a fact that nobody gave is %#v in %s", v, text)
		}
	}
	for _, section := range tree.([]any) {
		walk(section)
	}
	if leaves != 54 {
		t.Errorf("the format has %d facts, want 54", leaves)
	}
}

func TestKnownZeroIsNotUnknown(t *testing.T) {
	var w record.Worker
	const text = `{"cost_usd":0,"input_tokens":"unknown","depends_on":[],"provider":"","actor_model":null}`
	if err := record.Decode([]byte(text), &w); err != nil {
		t.Fatal(err)
	}
	if want := (record.Worker{CostUSD: record.Known(0.0), DependsOn: record.Known([]string{})}); !reflect.DeepEqual(w, want) {
		t.Errorf("got %+v", w)
	}
	if record.Is(record.Known(record.Unknown), record.Unknown) || record.Is(record.Count{}, 0) {
		t.Error("unknown matched something")
	}
}

func TestAttestationRoundTrip(t *testing.T) {
	a := recordtest.Attest(recordtest.Job("acme", "job"))
	again, err := record.Attest(a.Record, recordtest.Key("host"))
	if err != nil || string(again) != string(a.Doc.Bytes()) {
		t.Errorf("signing what was read gave %s, %v", again, err)
	}
	sealed := (&recordtest.Chain{Key: recordtest.Key("plane")}).Seal(a.Doc)
	if record.ExecHash(sealed) != record.ExecHash(a.Doc) || record.Hash(sealed) == record.Hash(a.Doc) {
		t.Error("sealing must change the record's hash and not the daemon's")
	}
}

func TestAttestationRefusals(t *testing.T) {
	good := string(recordtest.Attest(recordtest.Job("acme", "job")).Doc.Bytes())
	const secret = "s3cr3t"
	for _, c := range [][3]string{
		{`"org_id"`, `"ORG_ID"`, `"/ORG_ID" is not part of the format`},
		{`"worker_id"`, `"stdout":"` + secret + `","worker_id"`, `"/execution/workers/0/stdout" is not part`},
		{`"org_id"`, `"seq":1,"org_id"`, "seq is added by the control plane"},
		{`"kiwi.ver/v1"`, `"kiwi.ver/merge/v1"`, "ver is"},
		{`"ver_job"`, `"ver_other"`, "record_id must"},
		{`"job_id":"job"`, `"job_id":"../job"`, "job_id must"},
		{`"job_id":"job"`, `"job_id":"unknown"`, "job_id must"},
		{`0.42`, `"` + secret + `"`, `cost_usd" must be a number or "unknown"`},
		{`1200`, `1.5`, `duration_ms" must be a whole number`},
		{`1200`, `-1`, "duration_ms must not be negative"},
		{`"byoc"`, `"cloud"`, "mode must be one of managed, byoc, unknown"},
		{`"output_hash":"`, `"output_hash":"` + secret, "output_hash must be a digest"},
		{`"reasons":"unknown"`, `"reasons":"` + strings.Repeat("é", 101) + `"`, "at most 200 bytes"},
		{`git.example/`, `me:` + secret + `@git.example/`, "no scheme or credentials"},
		{`"pr_url":"unknown"`, `"pr_url":"javascript:alert(1)"`, "http or https URL"},
		{`Fix the`, strings.Repeat("x", record.MaxTask), "intent.task must be at most 65536 bytes"},
		{`"pass"`, `"fail"`, "exec_signature does not verify"},
		{`"ed25519-sha256"`, `"none"`, `has alg "none"`},
	} {
		_, err := record.ParseAttestation([]byte(strings.Replace(good, c[0], c[1], 1)))
		if err == nil || !strings.Contains(err.Error(), c[2]) || strings.Contains(err.Error(), secret) {
			t.Errorf("%.40s for %s: got %v, want %q", c[1], c[0], err, c[2])
		}
	}
}

func TestTheLargestAttestationCanBeSealed(t *testing.T) {
	r := recordtest.Job("acme", "job")
	pad := func(n int) { r.Subject.FilesTouched = record.Known([]string{strings.Repeat("x", n)}) }
	pad(0)
	room := record.MaxAttestation - recordtest.Attest(r).Doc.Size()
	pad(room)
	chain := recordtest.Chain{Key: recordtest.Key("plane"), Seq: 1 << 32, Prev: canon.Digest(nil)}
	draft := recordtest.Attest(r).Doc
	if chain.Seal(draft).Size()+6 > canon.MaxSize { // six digits short of the largest seq
		t.Error("sealing takes it past the limit")
	}
	pad(room + 1)
	_, err := record.Attest(r, recordtest.Key("host"))
	if fault, ok := errors.AsType[*canon.Error](err); !ok || fault.Fault != canon.TooLarge {
		t.Errorf("one byte more gave %v", err)
	}
}

func TestClip(t *testing.T) {
	const text = "aé境🙅z"
	for limit := range len(text) + 2 {
		got := record.Clip(text, limit)
		if len(got) > limit || len(got) < min(limit, len(text))-3 || !utf8.ValidString(got) || !strings.HasPrefix(text, got) {
			t.Errorf("Clip to %d gave %q", limit, got)
		}
	}
}

func FuzzParseAttestation(f *testing.F) {
	want := recordtest.Attest(recordtest.Job("acme", "job")).Doc
	f.Add(want.Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		if a, err := record.ParseAttestation(data); err == nil && a.Doc.Hash() != want.Hash() {
			t.Errorf("accepted an attestation that nobody signed: %s", data)
		}
	})
}

func TestAnchor(t *testing.T) {
	id, key := record.Identity{DaemonID: record.Known("dmn_1")}, recordtest.Key("host")
	host := record.Host{AuditSeq: record.Known[int64](7), AuditHead: record.Known(canon.Digest(nil))}
	text, err := record.AttestAnchor("acme", id, host, key)
	if a, parseErr := record.ParseAttestation(text); err != nil || parseErr != nil || a.Record.RecordID != "anc_dmn_1_7" ||
		!reflect.DeepEqual(a.Record.Execution.Host, host) {
		t.Fatalf("%s: %v, %v", text, err, parseErr)
	}
	for old, edit := range map[string][2]string{
		`_1_7"`:    {`_2_7"`, "record_id must"},
		`"org_id"`: {`"job_id":"a","org_id"`, "not part of the format"},
	} {
		_, err := record.ParseAttestation([]byte(strings.Replace(string(text), old, edit[0], 1)))
		if err == nil || !strings.Contains(err.Error(), edit[1]) {
			t.Errorf("%s gave %v", edit[0], err)
		}
	}
	if _, err := record.AttestAnchor("acme", id, record.Host{}, key); err == nil {
		t.Error("an anchor of nothing was signed")
	}
}
