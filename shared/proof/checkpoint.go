package proof

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/transparency-dev/formats/log"
	"golang.org/x/mod/sumdb/note"

	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/saved"
)

// DefaultOrigin names a deployment that has not named itself.
const DefaultOrigin = "countersign"

// MaxNote is the most bytes that a checkpoint may take, with any witnesses' signatures.
const MaxNote = 64 << 10

const signatureMark = "— "

// The reasons why [Open] refuses a checkpoint.
var (
	ErrMalformed    = errors.New("it is not a signed checkpoint")
	ErrUnknownKey   = errors.New("none of its signatures is by a trusted key under its own origin")
	ErrBadSignature = errors.New("its signature does not match its text: it was changed")
	ErrOtherOrg     = errors.New("it is another org's")
)

var originPattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._:/-]*$`)

// ValidOrigin reports whether a deployment may have that name, such as example.com/countersign.
func ValidOrigin(s string) bool { return len(s) <= 512 && originPattern.MatchString(s) }

// A Checkpoint is the control plane's signed statement of an org's whole chain.
// Its text is a C2SP signed note, whose key name is the origin:
//
//	countersign/acme
//	<size>
//	<root, base64>
//
//	— countersign/acme <4-byte key hash and Ed25519 signature of the three lines, base64>
type Checkpoint struct {
	// Origin is the deployment's name, a slash and the org.
	Origin string `json:"origin"`
	Size   int64  `json:"size"`
	Root   Hash   `json:"root"`
	// KeyID names the key that signed it.
	KeyID string `json:"key_id"`
	Note  []byte `json:"-"`
}

// Org returns the org whose chain it covers.
func (c Checkpoint) Org() string { return c.Origin[strings.LastIndexByte(c.Origin, '/')+1:] }

func (c Checkpoint) text() []byte {
	return log.Checkpoint{Origin: c.Origin, Size: uint64(c.Size), Hash: c.Root[:]}.Marshal()
}

// noteKey is a key as signed notes see it.
type noteKey struct {
	keyset.Key
	name string
	sig  []byte // made already, when signing
}

func (k noteKey) Name() string                { return k.name }
func (k noteKey) Sign([]byte) ([]byte, error) { return k.sig, nil }

func (k noteKey) KeyHash() uint32 {
	const algEd25519 = "\x01"
	sum := sha256.Sum256(append([]byte(k.name+"\n"+algEd25519), k.Public...))
	return binary.BigEndian.Uint32(sum[:])
}

// Sign returns the checkpoint of a tree. sign returns a plain Ed25519 signature and its key.
func Sign(origin string, t Tree, sign func(text []byte) (keyset.Key, []byte, error)) (Checkpoint, error) {
	root, err := t.Root()
	if err != nil {
		return Checkpoint{}, err
	}
	c := Checkpoint{Origin: origin, Size: t.Size, Root: root}
	key, sig, err := sign(c.text())
	if err != nil {
		return Checkpoint{}, err
	}
	c.KeyID = key.ID
	c.Note, err = note.Sign(&note.Note{Text: string(c.text())}, noteKey{key, origin, sig})
	return c, err
}

// ClaimedSize returns the size that a checkpoint gives, or 0. Only [Open] shows that anybody signed it.
func ClaimedSize(text []byte) int64 {
	var body log.Checkpoint
	if _, err := body.Unmarshal(text); err != nil || body.Size > 1<<53 {
		return 0
	}
	return int64(body.Size)
}

// Open checks a checkpoint's signature under keys, and that it is org's. Extension
// lines, which C2SP allows after the root, are signed with the rest and mean nothing here.
func Open(text []byte, keys keyset.Set, org string) (Checkpoint, error) {
	var body log.Checkpoint
	if _, err := body.Unmarshal(text); err != nil || len(text) > MaxNote || len(body.Hash) != len(Hash{}) || body.Size > 1<<53 {
		return Checkpoint{}, malformed(text)
	}
	c := Checkpoint{Origin: body.Origin, Size: int64(body.Size), Root: Hash(body.Hash), Note: text}

	// One key serves every org, so only a signature in the name of this very origin counts.
	var known []note.Verifier
	seen := map[string]bool{} // the note library refuses one that is listed twice
	for _, key := range keys {
		if !seen[string(key.Public)] {
			seen[string(key.Public)], known = true, append(known, noteKey{Key: key, name: c.Origin})
		}
	}
	opened, err := note.Open(text, note.VerifierList(known...))
	if _, unverified := errors.AsType[*note.UnverifiedNoteError](err); unverified {
		return Checkpoint{}, ErrUnknownKey
	} else if _, invalid := errors.AsType[*note.InvalidSignatureError](err); invalid {
		return Checkpoint{}, ErrBadSignature
	}
	empty, _ := Tree{}.Root()
	if err != nil || !strings.HasPrefix(opened.Text, string(c.text())) || strings.Contains(opened.Text, "\n\n") ||
		c.Size == 0 && c.Root != empty {
		return Checkpoint{}, malformed(text)
	}
	if !strings.Contains(c.Origin, "/") || !record.ValidID(c.Org()) || c.Org() != org {
		return Checkpoint{}, fmt.Errorf("%w: its origin is %.200q, and the org is %q", ErrOtherOrg, c.Origin, org)
	}
	c.KeyID = known[slices.IndexFunc(known, func(v note.Verifier) bool { return v.KeyHash() == opened.Sigs[0].Hash })].(noteKey).ID
	return c, nil
}

func malformed(text []byte) error {
	if err := saved.Misplaced(text, saved.Checkpoint); err != nil {
		return fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	if saved.Describe(text) == saved.Checkpoint && !bytes.Contains(text, []byte(signatureMark)) {
		return fmt.Errorf("%w: no line starts with a signature's dash (U+2014), so it was cut short or saved in a code page; "+
			"get the file again, as UTF-8", ErrMalformed)
	}
	return fmt.Errorf("%w; %s", ErrMalformed, saved.GetAgain)
}

// ReadNote reads a checkpoint as people save it, and gives back the layout that
// was signed. Only an extension line may hold space at its ends, so the others lose theirs.
func ReadNote(r io.Reader) ([]byte, error) {
	text, err := saved.ReadAll(r, MaxNote)
	err = cmp.Or(err, saved.Misplaced(text, saved.Checkpoint, saved.Empty))
	if err != nil {
		return nil, err
	}
	var restored []byte
	const ownLines = 3
	lines, signed := 0, false
	for line := range bytes.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		trimmed := bytes.TrimSpace(line)
		if len(trimmed) == 0 {
			continue
		}
		if !signed && bytes.HasPrefix(trimmed, []byte(signatureMark)) {
			restored, signed = append(restored, '\n'), true
		}
		lines++
		if signed || lines <= ownLines {
			line = trimmed
		}
		restored = append(append(restored, line...), '\n')
	}
	return restored, nil
}
