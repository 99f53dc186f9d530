package record

import (
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"time"

	"github.com/countersign/countersign/shared/canon"
)

// The one signing discipline:
//
//	hash(doc)        = "sha256:" + hex(SHA-256(RFC 8785 of doc less its two signatures))
//	record_signature = Ed25519(control-plane key, hash(record))
//	exec_signature   = Ed25519(daemon key, hash(record less the four chain members))
//
// The hash is signed, not the document, because KMS signs at most 4,096 bytes.

// Alg labels every signature. It lies outside the hash and selects nothing.
const Alg = "ed25519-sha256"

// The names of the two signature members.
const (
	ExecSignatureMember   = "exec_signature"
	RecordSignatureMember = "record_signature"
)

var chainMembers = []string{"seq", "prev_record_hash", "sealed_at", "attestation"}

// A Signature names its key (a daemon's public key, or the control plane's key
// id) and holds the Ed25519 signature in standard base64.
type Signature struct {
	Alg string `json:"alg"`
	Key string `json:"key"`
	Sig string `json:"sig"`
}

// NewSignature labels a raw signature.
func NewSignature(key string, sig []byte) Signature {
	return Signature{Alg, key, base64.StdEncoding.EncodeToString(sig)}
}

// ReadSignature returns the key name and raw bytes of a signature member, which
// must be exactly {alg, key, sig} with that alg. No signature covers these
// members, so each may be written in one way only.
func ReadSignature(doc canon.Object, member, alg string) (key string, sig []byte, err error) {
	object := doc.Object(member)
	label, hasAlg := object.Text("alg")
	key, hasKey := object.Text("key")
	text, hasSig := object.Text("sig")
	if !hasAlg || !hasKey || !hasSig || object.Len() != 3 {
		return "", nil, fmt.Errorf("%s is not exactly {alg, key, sig}", member)
	}
	if label != alg {
		return "", nil, fmt.Errorf("%s has alg %.40q, not %q", member, label, alg)
	}
	sig, err = base64.StdEncoding.DecodeString(text)
	if err != nil || len(sig) != ed25519.SignatureSize || base64.StdEncoding.EncodeToString(sig) != text {
		return "", nil, errors.New(member + " does not hold 64 bytes in strict base64")
	}
	return key, sig, nil
}

// Unsign returns a record less its two signatures.
func Unsign(doc canon.Object) canon.Object {
	return doc.Without(ExecSignatureMember, RecordSignatureMember)
}

// Hash returns the hash that the control plane signs and the next record names.
func Hash(doc canon.Object) string { return Unsign(doc).Hash() }

// ExecHash returns the hash that the daemon signs. It is the same before and
// after sealing, so it also tells whether a record is a given attestation's.
func ExecHash(doc canon.Object) string { return Hash(doc.Without(chainMembers...)) }

// Link adds the four chain members to a draft of any kind.
func Link(draft canon.Object, seq int64, prevHash string, at time.Time, signed bool) (canon.Object, error) {
	attestation := Unsigned
	if signed {
		attestation = Signed
	}
	return draft.With(map[string]any{
		"seq": seq, "prev_record_hash": prevHash, "sealed_at": Timestamp(at), "attestation": attestation,
	})
}

// Countersign adds the control plane's signature of [Hash] to a linked record.
func Countersign(linked canon.Object, signature Signature) (canon.Object, error) {
	return linked.With(map[string]Signature{RecordSignatureMember: signature})
}
