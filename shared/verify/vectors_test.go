package verify_test

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/record/recordtest"
	"github.com/countersign/countersign/shared/verify"
)

var update = flag.Bool("update", false, "write testdata/vectors.json again")

const vectorsFile = "testdata/vectors.json"

// A vector is data, so that any other verifier can run it. Expect is "ok" or a rule.
type vector struct {
	Name   string `json:"name"`
	Expect string `json:"expect"`
	// Says, unless empty, is part of the message: what the file was taken for.
	Says string `json:"says,omitzero"`
	// File is the text to verify; Base64 holds it instead when it is not UTF-8.
	File          string     `json:"file,omitzero"`
	Base64        []byte     `json:"file_base64,omitzero"`
	Org           string     `json:"org,omitzero"`
	Hosts         keyset.Set `json:"hosts,omitzero"`
	AllowUnsigned bool       `json:"allow_unsigned,omitzero"`
	After         int64      `json:"after,omitzero"`
	Checkpoint    string     `json:"checkpoint,omitzero"`
	// Keys, if given, take the place of the suite's.
	Keys keyset.Set `json:"keys,omitzero"`
	// Counts, if given, are the verdict's.
	Counts *counts `json:"counts,omitzero"`
}

type counts struct {
	Hosts       int64 `json:"hosts"`
	Enrolled    int64 `json:"enrolled"`
	NotEnrolled int64 `json:"not_enrolled"`
	InDoubt     int64 `json:"in_doubt"`
	RetiredKeys int   `json:"retired_keys"`
}

func countsOf(v *verify.Verdict) counts {
	return counts{v.Hosts, v.Enrolled, v.NotEnrolled, v.InDoubt, len(v.RetiredKeys)}
}

type vectors struct {
	Keys    keyset.Set `json:"keys"`
	Vectors []vector   `json:"vectors"`
	// KeySets are files to read as a key set. They expect "ok" or "not-a-key-set".
	KeySets []vector `json:"key_sets"`
	// Shapes give the type of each member, by "ver". A bundle's records are held to them.
	Shapes map[string]any `json:"shapes"`
}

var (
	planeKey = recordtest.Key("plane")
	keys     = keyset.Set{recordtest.Public(planeKey)}
)

func parse(text string) canon.Object {
	doc, err := canon.Parse([]byte(text))
	if err != nil {
		panic(err)
	}
	return doc
}

func with(doc canon.Object, name string, value any) canon.Object {
	doc, err := doc.With(map[string]any{name: value})
	if err != nil {
		panic(err)
	}
	return doc
}

func text(doc canon.Object) string { return string(doc.Bytes()) }
func file(lines ...string) string  { return strings.Join(lines, "\n") + "\n" }

func makeVectors() []vector {
	chain := recordtest.Chain{Key: planeKey}
	l := chain.Jobs("acme", 3)
	one, two := parse(l[0]), parse(l[1])
	edit := func(old, replacement string) string { return strings.Replace(l[0], old, replacement, 1) }
	swap := func(member string, value []byte) string { return text(with(one, member, jsontext.Value(value))) }
	sealAfter := func(c recordtest.Chain, draft canon.Object) string { return text(c.Seal(draft)) }
	genesis := recordtest.Chain{Key: planeKey}
	job := recordtest.Attest(recordtest.Job("acme", "other")).Doc
	merge := parse(`{"ver":"kiwi.ver/merge/v1","record_id":"mrg_job1_1_1","org_id":"acme","job_id":"job1","<>&":"\u2028","\ufb01":1e-5,"😀":2}`)
	sig, _ := one.Object(record.RecordSignatureMember).Text("sig")

	late := recordtest.Chain{}
	unsigned := late.Jobs("acme", 2)
	late.Key = planeKey
	covering := late.Jobs("acme", 1)[0]
	late.Key = nil
	pretty := jsontext.Value(l[0])
	_ = pretty.Indent()

	const ok = "ok"
	v := func(name string, expect verify.Rule, file string) vector {
		return vector{Name: name, Expect: string(expect), File: file}
	}
	return []vector{
		v("a chain", ok, file(l...)),
		v("one record from the middle", ok, l[1]),
		v("pretty-printed, with a byte-order mark and CRLF", ok, "\ufeff"+strings.ReplaceAll(file(string(pretty), "", l[1]), "\n", "\r\n")),
		v("escapes written otherwise", ok, edit(`"acme"`, `"\u0061cme"`)),
		v("a merge with hard cases for RFC 8785", ok, sealAfter(genesis, merge)),
		v("unsigned records under a signed one", ok, file(unsigned[0], unsigned[1], covering)),
		{Name: "pinned org and host", Expect: ok, File: l[0], Org: "acme", Hosts: keyset.Set{recordtest.Public(recordtest.Key("host"))}},
		{Name: "a later part, asked for", Expect: ok, File: file(l[1:]...), After: 1},
		{Name: "unsigned, allowed", Expect: ok, File: file(unsigned...), AllowUnsigned: true},

		v("an empty file", verify.RuleEmpty, " \r\n"),
		v("an attestation", verify.RuleNotARecord, text(job)),
		v("cut inside a record", verify.Rule(canon.Syntax), l[0][:500]),
		v("text after the record", verify.Rule(canon.Syntax), l[0]+"x"),
		v("a duplicate member", verify.Rule(canon.Duplicate), edit(`"org_id":"acme"`, `"org_id":"evil","org_id":"acme"`)),
		v("a nested duplicate, escaped", verify.Rule(canon.Duplicate), edit(`"final_outcome"`, `"final_outcom\u0065":"fail","final_outcome"`)),
		v("a lone surrogate", verify.Rule(canon.Encoding), edit(`Fix the`, `\ud800 the`)),
		{Name: "invalid UTF-8", Expect: string(canon.Encoding), Base64: []byte(edit("Fix", "F\xffx"))},
		v("a number beyond 2^53", verify.Rule(canon.Number), edit(`1200`, `9007199254740993`)),
		v("nested too deep", verify.Rule(canon.TooDeep), edit(`1200`, strings.Repeat("[", 31)+strings.Repeat("]", 31))),

		v("a changed member", verify.RuleBadSignature, edit(`"final_outcome":"pass"`, `"final_outcome":"fail"`)),
		v("an added member", verify.RuleBadSignature, edit(`"org_id"`, `"approved":true,"org_id"`)),
		v("an added __proto__", verify.RuleBadSignature, edit(`"org_id"`, `"__proto__":{},"org_id"`)),
		v("a re-cased member", verify.RuleBadSignature, edit(`"job_id"`, `"JOB_ID"`)),
		v("a re-cased org_id", verify.RuleFormat, edit(`"org_id"`, `"ORG_ID"`)),
		v("an unknown ver, validly signed", verify.RuleVersion, sealAfter(genesis, with(merge, "ver", "kiwi.ver/v2"))),
		v("seq removed", verify.RuleFormat, text(one.Without("seq"))),
		v("seq and sealed_at removed", verify.RuleSignatureForm, text(one.Without("seq", "sealed_at"))),
		v("seq as null", verify.RuleFormat, edit(`"seq":1`, `"seq":null`)),
		v("a second genesis", verify.RuleLink, sealAfter(recordtest.Chain{Key: planeKey, Seq: 5}, job)),

		v("record_signature stripped", verify.RuleMissingSignature, text(one.Without(record.RecordSignatureMember))),
		v("exec_signature stripped", verify.RuleMissingSignature, text(one.Without(record.ExecSignatureMember))),
		v("stripped and called unsigned", verify.RuleUnsigned,
			text(with(one.Without(record.RecordSignatureMember), "attestation", record.Unsigned))),
		v("called unsigned, signature kept", verify.RuleSignatureForm, text(with(one, "attestation", record.Unsigned))),
		v("another record's record_signature", verify.RuleBadSignature,
			swap(record.RecordSignatureMember, two.Get(record.RecordSignatureMember))),
		v("another record's exec_signature", verify.RuleBadExecSignature, swap(record.ExecSignatureMember, two.Get(record.ExecSignatureMember))),
		v("the host's signature as the control plane's", verify.RuleUnknownKey,
			swap(record.RecordSignatureMember, one.Get(record.ExecSignatureMember))),
		v("the control plane's signature as the host's", verify.RuleSignatureForm,
			swap(record.ExecSignatureMember, one.Get(record.RecordSignatureMember))),
		v("a null signature", verify.RuleSignatureForm, swap(record.ExecSignatureMember, []byte("null"))),
		v("a relabelled alg", verify.RuleSignatureForm, edit(`"ed25519-sha256"`, `"ed25519"`)),
		v("a member added to a signature", verify.RuleSignatureForm, edit(`"sig":"`+sig, `"note":"ok","sig":"`+sig)),
		v("base64 with a line break", verify.RuleSignatureForm, edit(sig, sig[:8]+`\n`+sig[8:])),
		v("base64 with stray bits", verify.RuleSignatureForm, edit(sig, sig[:85]+string(sig[85]+1)+"==")),
		v("a merge with a host signature", verify.RuleSignatureForm,
			sealAfter(genesis, with(merge, record.ExecSignatureMember, jsontext.Value(one.Get(record.ExecSignatureMember))))),
		v("a job that the control plane altered", verify.RuleBadExecSignature, sealAfter(genesis, with(job, "job_id", "altered"))),
		v("signed with another key", verify.RuleUnknownKey, sealAfter(recordtest.Chain{Key: recordtest.Key("other")}, job)),
		{Name: "another org", Expect: string(verify.RuleOrg), File: l[0], Org: "globex"},
		{Name: "another host", Expect: string(verify.RuleUnknownHost), File: l[0], Hosts: keys},
		{Name: "no host pinned", Expect: string(verify.RuleUnknownHost), File: l[0], Hosts: keyset.Set{}},

		v("the first line dropped", verify.RuleSequence, file(l[1:]...)),
		v("a middle line dropped", verify.RuleSequence, file(l[0], l[2])),
		v("lines reordered", verify.RuleSequence, file(l[1], l[0])),
		v("a line repeated", verify.RuleSequence, file(l[0], l[0])),
		{Name: "a later part, cut", Expect: string(verify.RuleSequence), File: l[2], After: 1},
		v("a fork's record", verify.RuleLink, file(sealAfter(genesis, job), l[1])),
		v("two orgs", verify.RuleOrg, file(l[0], (&recordtest.Chain{Key: planeKey, Seq: 1, Prev: record.Hash(one)}).Jobs("globex", 1)[0])),
		v("unsigned", verify.RuleUnsigned, file(unsigned...)),
		v("an unsigned record changed under a signed one", verify.RuleLink,
			file(unsigned[0], text(with(parse(unsigned[1]), "sealed_at", "2020-01-01T00:00:00Z")), covering)),
		{Name: "unsigned after signed", Expect: string(verify.RuleUnsignedAfterSeal), File: file(covering, late.Jobs("acme", 1)[0]), After: 2,
			AllowUnsigned: true},
		v("Kiwi's form before ours", verify.RuleMixed,
			file(text(parse(unsigned[0]).Without("seq", "sealed_at", record.ExecSignatureMember)), l[1])),
	}
}

// The committed vectors are run as they are, so a change of format shows here.
func TestVectors(t *testing.T) {
	made, err := json.Marshal(vectors{
		keys,
		slices.Concat(makeVectors(), proofVectors(), anchorVectors(), spellingVectors(), savedVectors(), typeVectors(), workVectors(),
			linkVectors(), enrolmentVectors(), migrationVectors(), doubtVectors(), standingVectors(), rotationVectors()),
		keySetVectors(), shapes(),
	}, jsontext.Multiline(true), json.Deterministic(true))
	made = append(made, '\n')
	if err != nil || *update && os.WriteFile(vectorsFile, made, 0o644) != nil {
		t.Fatal("can't write the vectors", err)
	}
	var stored vectors
	if data, err := os.ReadFile(vectorsFile); err != nil || json.Unmarshal(data, &stored) != nil {
		t.Fatal("can't read the vectors", err)
	} else if !bytes.Equal(data, made) {
		t.Error("the vectors are out of date; if that is meant, run go test -update")
	}
	for _, v := range stored.KeySets {
		_, err := keyset.Read(bytes.NewReader(append(v.Base64, v.File...)))
		if (err == nil) != (v.Expect == "ok") || !strings.Contains(fmt.Sprint(err), v.Says) {
			t.Errorf("%s as a key set: got %v, want %s %s", v.Name, err, v.Expect, v.Says)
		}
	}
	for _, v := range stored.Vectors {
		options := verify.Options{Keys: stored.Keys, Org: v.Org, Hosts: v.Hosts, AllowUnsigned: v.AllowUnsigned, After: v.After}
		if v.Checkpoint != "" {
			options.Checkpoint = []byte(v.Checkpoint)
		}
		if v.Keys != nil {
			options.Keys = v.Keys
		}
		verdict, err := verify.Stream(bytes.NewReader(append(v.Base64, v.File...)), options)
		if (err == nil) != (v.Expect == "ok") || err != nil && string(verify.RuleOf(err)) != v.Expect ||
			!strings.Contains(fmt.Sprint(err), v.Says) {
			t.Errorf("%s: got %v, want %s %s", v.Name, err, v.Expect, v.Says)
		}
		if err == nil && v.Counts != nil && countsOf(verdict) != *v.Counts {
			t.Errorf("%s: counted %+v, want %+v", v.Name, countsOf(verdict), *v.Counts)
		}
	}
}
