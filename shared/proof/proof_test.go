package proof_test

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"strings"
	"testing"

	"golang.org/x/mod/sumdb/note"

	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/proof"
	"github.com/countersign/countersign/shared/record/recordtest"
)

var (
	private = recordtest.Key("plane")
	key     = recordtest.Public(private)
)

func signed(t testing.TB, origin string, leaves ...string) proof.Checkpoint {
	var tree proof.Tree
	for _, leaf := range leaves {
		tree, _, _ = tree.Append(leaf)
	}
	c, err := proof.Sign(origin, tree, func(text []byte) (keyset.Key, []byte, error) { return key, ed25519.Sign(private, text), nil })
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestAnExtensionLineIsReadAsItWasSigned(t *testing.T) {
	const note = "countersign/acme\n1\nroot\n spaced \n\n— countersign/acme sig\n"
	got, err := proof.ReadNote(strings.NewReader("\ufeff" + strings.ReplaceAll(strings.TrimSpace(note), "\n", "\r\n")))
	if err != nil || string(got) != note {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestGoOpensOurNoteUnchanged(t *testing.T) {
	c := signed(t, "countersign/acme")
	text, _ := note.NewEd25519VerifierKey("countersign/acme", key.Public)
	verifier, _ := note.NewVerifier(text)
	opened, err := note.Open(c.Note, note.VerifierList(verifier))
	if err != nil || opened.Text != "countersign/acme\n0\n47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU=\n" {
		t.Errorf("got %v, %v", opened, err)
	}
}

func TestSignatureMustBeInTheOriginsName(t *testing.T) {
	c := signed(t, "countersign/acme", "a")
	body, _, _ := bytes.Cut(c.Note, []byte("\n\n"))
	nameAndHash := strings.SplitN(must(note.NewEd25519VerifierKey("countersign/globex", key.Public)), "+", 3)[:2]
	skey := "PRIVATE+KEY+" + strings.Join(nameAndHash, "+") + "+" + base64.StdEncoding.EncodeToString(append([]byte{1}, private.Seed()...))
	relabelled := must(note.Sign(&note.Note{Text: string(body) + "\n"}, must(note.NewSigner(skey))))
	if _, err := proof.Open(relabelled, keyset.Set{key}, "acme"); !errors.Is(err, proof.ErrUnknownKey) {
		t.Errorf("got %v", err)
	}
}

func TestReadNote(t *testing.T) {
	c := signed(t, "countersign/acme", "a")
	text := string(c.Note)
	for _, variant := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"), strings.TrimSpace(text),
		"\n" + strings.ReplaceAll(text, "\n", " \n\n")} {
		got, err := proof.Open(must(proof.ReadNote(strings.NewReader(variant))), keyset.Set{key, key}, "acme")
		if err != nil || got.Root != c.Root || got.KeyID != key.ID {
			t.Errorf("%q gave %v, %v", variant, got, err)
		}
	}
	problem := []byte(`{"title":"x","status":401,"detail":"no token"}`)
	if _, err := proof.Open(problem, nil, "acme"); !strings.Contains(err.Error(), "saved HTTP error") {
		t.Errorf("got %v", err)
	}
}

func TestExtendsWithoutAProof(t *testing.T) {
	const origin = "countersign/acme"
	empty, one := signed(t, origin), signed(t, origin, "a")
	for i, c := range []struct {
		old, now proof.Checkpoint
		want     error
	}{
		{empty, empty, nil}, {empty, one, nil}, {one, one, nil},
		{one, empty, proof.ErrRolledBack},
		{one, signed(t, origin, "b"), proof.ErrForked},
		{one, signed(t, origin, "a", "b"), proof.ErrForked},
		{one, signed(t, "other/acme", "a"), proof.ErrForked},
	} {
		if err := c.now.Extends(c.old, nil); !errors.Is(err, c.want) {
			t.Errorf("case %d: got %v, want %v", i, err, c.want)
		}
	}
}

func FuzzOpen(f *testing.F) {
	c := signed(f, "countersign/acme", "a", "b", "c")
	f.Add(c.Note)
	f.Fuzz(func(t *testing.T, text []byte) {
		restored, _ := proof.ReadNote(bytes.NewReader(text))
		if got, err := proof.Open(restored, keyset.Set{key}, "acme"); err == nil &&
			(got.Root != c.Root || got.Size != 3 || got.Origin != c.Origin) {
			t.Errorf("accepted %q", text)
		}
	})
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
