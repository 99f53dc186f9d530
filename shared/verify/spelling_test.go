package verify_test

import (
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/record/recordtest"
	"github.com/countersign/countersign/shared/verify"
)

// spellingVectors holds texts on which two languages' libraries tend to differ.
func spellingVectors() []vector {
	h := history((&recordtest.Chain{Key: planeKey}).Jobs("acme", 2))
	only, pair := h[:1].bundle(nil, 1), h.bundle(nil, 1)
	_, stored := h.tree()
	sibling := stored[1].String()
	edit := func(text, old, replacement string) string { return strings.Replace(text, old, replacement, 1) }

	note := h[:1].checkpoint("countersign/acme", planeKey)
	own := strings.TrimSpace(note[strings.LastIndexByte(note, ' '):])
	raw, _ := base64.StdEncoding.DecodeString(own)
	line := func(name, signature string) string { return "— " + name + " " + signature + "\n" }
	wrong := line("countersign/acme", base64.StdEncoding.EncodeToString(append(raw[:4:4], "not a signature"...)))
	zeros := line("countersign/acme", base64.StdEncoding.EncodeToString(append(raw[:4:4], make([]byte, 64)...)))

	const ok = "ok"
	v := func(name string, expect verify.Rule, file string) vector {
		return vector{Name: name, Expect: string(expect), File: file}
	}
	under := func(name string, expect verify.Rule, note string) vector {
		return vector{Name: name, Expect: string(expect), File: h[0], Checkpoint: note}
	}
	sealedAt := func(expect verify.Rule, at string) vector {
		link := parse(`{"ver":"kiwi.ver/merge/v1","record_id":"m","org_id":"acme","seq":1,"prev_record_hash":"","attestation":"unsigned"}`)
		return vector{Name: "sealed at " + at, Expect: string(expect), File: text(with(link, "sealed_at", at)), AllowUnsigned: true}
	}
	return []vector{
		v("a first member whose number has its own line", ok, "{\"seq\":\n1\n,"+text(parse(h[0]).Without("seq"))[1:]),
		v("a saved error whose detail is an object", verify.RuleNotARecord, `{"title":"Bad","status":400,"detail":{}}`),
		v("a long number that rounds to 2^53", verify.Rule(canon.Number), edit(h[0], "1200", "9007199254740992."+strings.Repeat("0", 64)+"1")),

		v("a bundle with a whole number written 1.0", ok, edit(only, `"seq":1`, `"seq":1.0`)),
		v("a bundle with an escape in its proof", ok, edit(pair, sibling, fmt.Sprintf(`\u%04x%s`, sibling[0], sibling[1:]))),
		v("a bundle with stray bits in its proof", verify.RuleBundle, edit(pair, sibling, sibling[:42]+string(sibling[42]+1)+"=")),
		v("a bundle with a null proof", verify.RuleBundle, edit(only, `"proof":[]`, `"proof":null`)),
		v("a bundle with its proof left out", verify.RuleBundle, edit(only, `,"proof":[]`, "")),

		under("a witness's signature that is not base64", verify.RuleCheckpoint, note+line("witness", "approved!")),
		under("a witness's signature without padding", verify.RuleCheckpoint, note+line("witness", "AAAAAAA")),
		under("a witness's signature of four bytes", verify.RuleCheckpoint, note+line("witness", "AAAAAA==")),
		under("a witness named with a plus", verify.RuleCheckpoint, note+line("a+b", own)),
		under("a witness named with a control character", verify.RuleCheckpoint, note+line("a\x1bb", own)),
		under("a witness named with U+0085", verify.RuleCheckpoint, note+line("a\u0085b", own)),
		under("a witness named with U+FEFF", ok, note+line("a\ufeffb", own)),
		under("a checkpoint's signature with stray bits", ok, edit(note, own, own[:90]+string(own[90]+1)+"=")),
		under("a short signature before the key's good one", verify.RuleBadSignature, edit(note, "— ", wrong+"— ")),
		under("a wrong signature after the key's good one", ok, note+zeros),

		sealedAt(ok, "2028-02-29T23:59:59.123456789-23:59"),
		sealedAt(verify.RuleFormat, "2027-02-29T00:00:00Z"),
		sealedAt(verify.RuleFormat, "2027-01-02T24:00:00Z"),
		sealedAt(verify.RuleFormat, "2027-01-02T3:04:05Z"),
		sealedAt(verify.RuleFormat, "2027-01-02T03:04:05,5Z"),
		sealedAt(verify.RuleFormat, "2027-01-02T03:04:05+24:00"),
		sealedAt(verify.RuleFormat, "2027-01-02T03:04:05+00:60"),
	}
}

// anchorVectors holds a chain with an anchor between two jobs.
func anchorVectors() []vector {
	host := record.Host{AuditSeq: record.Known[int64](9), AuditHead: record.Known(canon.Digest(nil))}
	attested, err := record.AttestAnchor("acme", recordtest.Job("acme", "job1").Execution.Identity, host, recordtest.Key("host"))
	if err != nil {
		panic(err)
	}
	chain := recordtest.Chain{Key: planeKey}
	h := history{chain.Jobs("acme", 1)[0], text(chain.Seal(parse(string(attested)))), chain.Jobs("acme", 1)[0]}
	return []vector{
		{Name: "an anchor", Expect: "ok", File: h[1]},
		{Name: "an anchor between jobs, under a checkpoint", Expect: "ok", File: file(h...),
			Checkpoint: h.checkpoint("countersign/acme", planeKey)},
		{Name: "an anchor with no host signature", Expect: string(verify.RuleMissingSignature),
			File: text(parse(h[1]).Without(record.ExecSignatureMember))},
		{Name: "a bundle of an anchor", Expect: string(verify.RuleBundle), File: h.bundle(nil, 2)},
	}
}
