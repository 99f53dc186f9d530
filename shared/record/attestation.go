package record

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/keyset"
)

// MaxAttestation is the most bytes that an attestation's canonical form may
// take. The rest of a record's limit is room for what sealing adds.
const MaxAttestation = canon.MaxSize - 512

// ErrBadSignature reports an attestation that its own daemon_pubkey did not sign.
var ErrBadSignature = errors.New("exec_signature does not verify under execution.daemon_pubkey: " +
	"the attestation changed after it was signed, or was not signed over its RFC 8785 hash")

// An Attestation is a record that a daemon has signed and nobody has sealed.
type Attestation struct {
	Doc canon.Object
	// Record is what it says. An anchor has no JobID, and only the host's facts.
	Record Record
}

// Attest fills in r's ver, record_id and daemon_pubkey, checks it as the API
// will, and returns it signed, in canonical form. A record that is too large
// gives a [*canon.Error] with the fault [canon.TooLarge].
func Attest(r Record, key ed25519.PrivateKey) ([]byte, error) {
	r.Header = Header{Ver: VerExecution, RecordID: ExecutionID(r.JobID), OrgID: r.OrgID}
	r.Execution.DaemonPubkey = Known(publicOf(key))
	if err := r.Validate(); err != nil {
		return nil, err
	}
	return sign(r, key)
}

func publicOf(key ed25519.PrivateKey) string {
	return keyset.Key{Public: key.Public().(ed25519.PublicKey)}.Base64()
}

func sign(v any, key ed25519.PrivateKey) ([]byte, error) {
	doc, err := Draft(v)
	if err != nil {
		return nil, err
	}
	sig := ed25519.Sign(key, []byte(ExecHash(doc)))
	doc, err = doc.With(map[string]Signature{ExecSignatureMember: NewSignature(publicOf(key), sig)})
	if err != nil {
		return nil, err
	}
	if err := checkRoom(doc); err != nil {
		return nil, err
	}
	return doc.Bytes(), nil
}

// Draft returns the canonical form of a record struct.
func Draft(v any) (canon.Object, error) {
	text, err := json.Marshal(v)
	if err != nil {
		return canon.Object{}, explain(err)
	}
	return canon.Compose(text)
}

func checkRoom(doc canon.Object) error {
	if size := doc.Size(); size > MaxAttestation {
		return &canon.Error{Fault: canon.TooLarge, Detail: fmt.Sprintf(
			"%d bytes is over the limit of %d for an attestation; list fewer files or steps", size, MaxAttestation)}
	}
	return nil
}

// ParseAttestation checks all that can be checked without knowing the caller:
// the JSON, the format, the limits, and the signature under the key it names.
func ParseAttestation(data []byte) (*Attestation, error) {
	doc, err := canon.Parse(data)
	if err != nil {
		return nil, err
	}
	if err := checkRoom(doc); err != nil {
		return nil, err
	}
	for _, member := range append([]string{RecordSignatureMember}, chainMembers...) {
		if doc.Get(member) != nil {
			return nil, fmt.Errorf("%s is added by the control plane; leave it out of an attestation", member)
		}
	}
	kind, err := attestedKind(doc)
	if err != nil {
		return nil, err
	}
	r, err := kind.Read(doc.Bytes())
	if err != nil {
		return nil, err
	}
	if _, err := CheckExecSignature(doc); err != nil {
		return nil, err
	}
	return &Attestation{doc, r}, nil
}

func attestedKind(doc canon.Object) (*Kind, error) {
	ver, _ := doc.Text("ver")
	if kind := KindOf(ver); kind != nil && kind.HostSigned {
		return kind, nil
	}
	var known []string
	for _, kind := range kinds {
		if kind.HostSigned {
			known = append(known, strconv.Quote(kind.Ver))
		}
	}
	return nil, fmt.Errorf("ver is %.60q; an attestation's is %s", ver, strings.Join(known, " or "))
}

// CheckExecSignature checks a record's or an attestation's exec_signature under
// the daemon_pubkey inside the signed text, and returns that key. Whether to
// trust the key is the caller's question.
func CheckExecSignature(doc canon.Object) (keyset.Key, error) {
	name, sig, err := ReadSignature(doc, ExecSignatureMember, Alg)
	if err != nil {
		return keyset.Key{}, err
	}
	if public, _ := doc.Object("execution").Text("daemon_pubkey"); public != name {
		return keyset.Key{}, errors.New("exec_signature names a key other than execution.daemon_pubkey")
	}
	key, err := keyset.FromBase64(name)
	if err != nil {
		return keyset.Key{}, fmt.Errorf("execution.daemon_pubkey: %w", err)
	}
	if !key.Verify([]byte(ExecHash(doc)), sig) {
		return keyset.Key{}, ErrBadSignature
	}
	return key, nil
}

// Decode reads JSON into a struct, refusing members that it doesn't know. Its
// errors name the member and never quote a value, which might be a secret.
func Decode(data []byte, into any) error {
	return explain(json.Unmarshal(data, into, json.RejectUnknownMembers(true)))
}

func explain(err error) error {
	var semantic *json.SemanticError
	if !errors.As(err, &semantic) {
		return err
	}
	at := fmt.Sprintf("%.120q", string(semantic.JSONPointer))
	if errors.Is(err, json.ErrUnknownName) {
		return fmt.Errorf("the member %s is not part of the format; check its spelling and case, or leave it out", at)
	}
	if semantic.JSONPointer == "" {
		at = "the document"
	}
	return fmt.Errorf("%s must be %s", at, expected(semantic.GoType))
}

func expected(t reflect.Type) string {
	if t == nil {
		return "of another type"
	}
	if t.Kind() == reflect.Pointer {
		return expected(t.Elem())
	}
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Int, reflect.Int64:
		return "a whole number"
	case reflect.Float64:
		return "a number"
	case reflect.Slice:
		return "a list"
	}
	if fact, ok := reflect.New(t).Interface().(anyFact); ok {
		value, _ := fact.reflected()
		return expected(value.Type()) + ` or "unknown"`
	}
	return "an object"
}
