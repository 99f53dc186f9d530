package verify_test

import (
	"crypto/ed25519"
	"fmt"
	"strings"

	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/record/recordtest"
	"github.com/countersign/countersign/shared/verify"
)

// typeVectors holds bundles that are validly signed, and whose members have odd types.
func typeVectors() []vector {
	host := recordtest.Key("host")
	public := recordtest.Public(host).Base64()
	attested := func(members, public string) string {
		doc := parse(`{"ver":"kiwi.ver/v1","record_id":"ver_j","org_id":"acme","execution":{"daemon_pubkey":"` + public + `"` + members + `}`)
		doc = with(doc, record.ExecSignatureMember, record.NewSignature(public, ed25519.Sign(host, []byte(record.ExecHash(doc)))))
		return text((&recordtest.Chain{Key: planeKey}).Seal(doc))
	}
	// members goes on from inside "execution".
	job := func(expect verify.Rule, members string) vector {
		return saying("a bundled job with "+strings.TrimLeft(members, "},"), expect, "", history{attested(members, public)}.bundle(nil, 1))
	}
	merge := func(expect verify.Rule, member string) vector {
		first := attested("}", public)
		hash := record.Hash(parse(first))
		link := parse(fmt.Sprintf(`{"ver":%q,"record_id":"m","org_id":"acme","original_record_id":"ver_j","original_record_hash":%q,%s}`,
			record.VerMerge, hash, member))
		second := text((&recordtest.Chain{Key: planeKey, Seq: 1, Prev: hash}).Seal(link))
		return saying("a bundled merge with "+member, expect, "", history{first, second}.bundle(nil, 1, 2))
	}
	const ok, refused = "ok", verify.RuleBundle
	envelope := func(name string, expect verify.Rule, checkpoint, entry string) vector {
		return saying("a bundle with "+name, expect, "", `{"ver":"countersign/bundle/v1","checkpoint":`+checkpoint+`,"records":[`+entry+`]}`)
	}
	return []vector{
		job(ok, `,"workers":[null,{"cost_usd":"unknown","steps":"unknown","depends_on":[null]}]},"intent":null,"later":[1]`),
		job(refused, `},"job_id":7`),
		job(refused, `},"verification":"unknown"`),
		job(refused, `},"verification":{"final_outcome":["pass"]}`),
		job(refused, `},"verification":{"duration_ms":1.5}`),
		job(refused, `,"workers":[{"cost_usd":"0"}]}`),
		job(refused, `,"workers":["unknown"]}`),
		job(refused, `,"workers":{}}`),
		job(ok, `,"agent":"unknown"},"subject":{"changes":"unknown","untested_work":"unknown"},"verification":{"suite":"unknown"}`),
		job(ok, `},"subject":{"changes":[{"path":"logo.png","status":"added","added":"unknown","deleted":"unknown"}]}`),
		job(refused, `,"agent":"claude"}`),
		job(refused, `,"agent":{"version":2}}`),
		job(refused, `},"subject":{"changes":["a.go"]}`),
		job(refused, `},"subject":{"changes":[{"added":"1"}]}`),
		job(refused, `},"subject":{"earlier_files_count":[1]}`),
		job(refused, `},"subject":{"untested_work":"stash"}`),
		job(refused, `},"verification":{"suite":true}`),
		job(refused, `},"verification":{"suite_files":[1]}`),
		merge(ok, `"job_id":null`),
		merge(refused, `"head_matches":"true"`),
		merge(refused, `"reviews":[{"by":1}]`),
		envelope("a null checkpoint", refused, "null", `{"record":{},"proof":[]}`),
		envelope("an empty checkpoint", refused, `""`, `{"record":{},"proof":[]}`),
		envelope("an entry with no record", refused, `"c"`, `{"proof":[]}`),
		envelope("a null record", verify.RuleNotARecord, `"c"`, `{"record":null,"proof":[]}`),
		saying("a host key that is off the curve", verify.RuleSignatureForm, "", attested("}", "Ag"+strings.Repeat("A", 41)+"=")),
	}
}

func shapes() map[string]any {
	all := map[string]any{}
	for _, kind := range record.Kinds() {
		all[kind.Ver] = recordtest.Shape(kind.Root())
	}
	return all
}
