package verify

import (
	"cmp"
	"errors"
	"regexp"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/saved"
)

// kiwiAlg labels the signatures that Kiwi made, over the canonical bytes.
const kiwiAlg = "ed25519"

// rfc3339 refuses what time.Parse lets by: a one-digit hour, a decimal comma, an offset out of range.
var rfc3339 = regexp.MustCompile(`T\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$`)

// checked is what the chain rules need to know of one record.
type checked struct {
	line                int
	seq                 int64 // 0 in Kiwi's records
	id, org, hash, prev string
	ver                 string
	keyID               string // empty when unsigned
	doc                 canon.Object
	signer              *signer       // of a host's record
	admin               *record.Admin // of an admin link
	passed              func() error  // from [Options.Visit]
	failure             *Failure
	// unchecked takes the place of failure for an admin link whose only fault is an unknown key, since something else may vouch for it.
	unchecked *Failure
}

func (c *checked) fail(rule Rule, format string, args ...any) *Failure {
	f := failf(rule, format, args...)
	f.Line, f.Seq, f.RecordID = c.line, c.seq, c.id
	return f
}

type trust struct {
	keys  keyset.Set
	hosts map[string]bool // by public key; nil when not pinned
	visit func(canon.Object) func() error
}

// check applies the rules that need only one record.
func (t trust) check(data []byte, line int) checked {
	c := checked{line: line}
	switch jsontext.Value(data).Kind() {
	case '[':
		c.failure = c.fail(RuleNotARecord, "%w; a chain is one record after another", saved.Mistake(saved.Describe(data)))
		return c
	case '"', '0', 't', 'f', 'n':
		c.failure = c.fail(RuleNotARecord, "%w; %s", saved.Mistake(saved.Describe(data)), saved.GetAgain)
		return c
	}
	doc, err := canon.Parse(data)
	if fault, ok := errors.AsType[*canon.Error](err); ok {
		c.failure = c.fail(Rule(fault.Fault), "%s", fault.Detail)
	} else {
		c.doc = doc
		c.failure = t.checkDoc(&c, doc)
	}
	return c
}

func (t trust) checkDoc(c *checked, doc canon.Object) *Failure {
	c.id, _ = doc.Text("record_id")
	ver, ok := doc.Text("ver")
	if !ok {
		return c.fail(RuleNotARecord, `it has no "ver": %w`, saved.Mistake(saved.Describe(doc.Bytes())))
	}
	// Only a missing seq selects Kiwi's rules. Removing ours gains nothing, since
	// those rules want a signature over other bytes.
	kiwi := doc.Get("seq") == nil
	if kiwi && doc.Get("attestation") == nil && doc.Get("prev_record_hash") == nil {
		return c.fail(RuleNotARecord, "%w", saved.Mistake(saved.Attestation))
	}
	if failure := c.readLink(doc, kiwi); failure != nil {
		return failure
	}
	kind := record.KindOf(ver)
	if !kiwi && kind == nil {
		return c.fail(RuleVersion, "ver %.60q is not one that this verifier knows; the record was altered, or needs a newer verifier", ver)
	}

	body := record.Unsign(doc).Bytes()
	c.hash = canon.Digest(body)
	if kiwi {
		return t.checkKiwi(c, doc, body)
	}
	c.ver = ver
	seal := t.checkSeal(c, doc, record.Alg, []byte(c.hash))
	if seal != nil && (ver != record.VerAdmin || seal.Rule != RuleUnknownKey) {
		return seal
	}
	if ver != record.VerAdmin {
		return t.checkHost(c, doc, kind.HostSigned)
	}
	if failure := cmp.Or(t.checkHost(c, doc, kind.HostSigned), c.readAdmin(doc)); failure != nil {
		return cmp.Or(seal, failure)
	}
	c.unchecked = seal
	return nil
}

func (c *checked) readLink(doc canon.Object, kiwi bool) *Failure {
	var hasOrg, hasPrev bool
	c.org, hasOrg = doc.Text("org_id")
	c.prev, hasPrev = doc.Text("prev_record_hash")
	if !kiwi {
		seq, err := strconv.ParseInt(string(doc.Get("seq")), 10, 64)
		if err != nil || seq < 1 {
			return c.fail(RuleFormat, "seq is not a whole number from 1")
		}
		c.seq = seq
		sealedAt, _ := doc.Text("sealed_at")
		if _, err := time.Parse(time.RFC3339, sealedAt); err != nil || !rfc3339.MatchString(sealedAt) {
			return c.fail(RuleFormat, "sealed_at is missing or not an RFC 3339 time")
		}
	}
	switch {
	case c.id == "":
		return c.fail(RuleFormat, "record_id is missing")
	case !hasOrg || !record.ValidID(c.org):
		return c.fail(RuleFormat, "org_id is missing or not an org id")
	case !hasPrev || c.prev != "" && !canon.IsDigest(c.prev):
		return c.fail(RuleFormat, "prev_record_hash is missing or not a digest")
	case !kiwi && (c.seq == 1) != (c.prev == ""):
		return c.fail(RuleLink, "prev_record_hash must be empty at seq 1, and only there")
	}
	return nil
}

// checkSeal checks the control plane's signature of message, or its honest absence.
func (t trust) checkSeal(c *checked, doc canon.Object, alg string, message []byte) *Failure {
	attestation, _ := doc.Text("attestation")
	present := doc.Get(record.RecordSignatureMember) != nil
	switch {
	case attestation != record.Signed && attestation != record.Unsigned:
		return c.fail(RuleFormat, `attestation is neither "signed" nor "unsigned"`)
	case attestation == record.Unsigned && present:
		return c.fail(RuleSignatureForm, "it says that it is unsigned, yet has a record_signature; one of the two was changed")
	case attestation == record.Unsigned:
		return nil
	case !present:
		return c.fail(RuleMissingSignature, "it says that it is signed, but its record_signature was removed")
	}
	keyID, sig, err := record.ReadSignature(doc, record.RecordSignatureMember, alg)
	if err != nil {
		return c.fail(RuleSignatureForm, "%v; the signature was edited or relabelled", err)
	}
	c.keyID = keyID
	key, ok := t.keys.Find(keyID)
	if !ok {
		return c.fail(RuleUnknownKey, "it names the signing key %.80q, which is not among the %d trusted, so its signature was not checked. "+
			"The key set is probably another control plane's, or older than a key rotation", keyID, len(t.keys))
	}
	if !key.Verify(message, sig) {
		return c.fail(RuleBadSignature, "the control plane's signature does not match the content: the record was changed after it was sealed")
	}
	return nil
}

func (t trust) checkHost(c *checked, doc canon.Object, needed bool) *Failure {
	present := doc.Get(record.ExecSignatureMember) != nil
	switch {
	case !needed && present:
		return c.fail(RuleSignatureForm, "this kind of record has no exec_signature; one was added")
	case !needed:
		return nil
	case !present:
		return c.fail(RuleMissingSignature, "the host's exec_signature was removed")
	}
	key, err := record.CheckExecSignature(doc)
	switch {
	case errors.Is(err, record.ErrBadSignature):
		return c.fail(RuleBadExecSignature, "the host's signature does not match the content: "+
			"the record was changed, or the signature is another record's")
	case err != nil:
		return c.fail(RuleSignatureForm, "%v; the signature was edited or relabelled", err)
	case t.hosts != nil && !t.hosts[string(key.Public)]:
		return c.fail(RuleUnknownHost, "it was signed by the host key %s, which is not among the pinned hosts: "+
			"a host enrolled since the list was saved, or one that the org never enrolled", key.Base64())
	}
	c.signer = readSigner(doc)
	return nil
}

func (t trust) checkKiwi(c *checked, doc canon.Object, body []byte) *Failure {
	if doc.Get("sealed_at") != nil {
		return c.fail(RuleFormat, "it has sealed_at but no seq; its seq was removed")
	}
	if failure := t.checkSeal(c, doc, kiwiAlg, body); failure != nil {
		return failure
	}
	if t.hosts != nil {
		return c.fail(RuleUnknownHost, "Kiwi wrote it, and the host signatures in Kiwi's records can't be checked against pinned hosts")
	}
	// The signature can't be checked, but it lies outside the hash and must not carry anything else.
	if doc.Get(record.ExecSignatureMember) != nil {
		key, _, err := record.ReadSignature(doc, record.ExecSignatureMember, kiwiAlg)
		if err != nil {
			return c.fail(RuleSignatureForm, "%v; the signature was edited or relabelled", err)
		}
		if public, _ := doc.Object("execution").Text("daemon_pubkey"); public != key {
			return c.fail(RuleSignatureForm, "exec_signature names a key other than execution.daemon_pubkey")
		}
	}
	return nil
}
