package verify_test

import (
	"errors"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"

	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/record/recordtest"
	"github.com/countersign/countersign/shared/verify"
)

func fixture(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile("../../../shared/fixtures/kiwi/" + name)
	if errors.Is(err, os.ErrNotExist) {
		t.Skip("the Kiwi fixtures are not beside this checkout")
	} else if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(data))
}

func kiwi(t *testing.T, dir string) ([]string, verify.Options) {
	t.Helper()
	set, err := keyset.Read(strings.NewReader(fixture(t, dir+"keys.json")))
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(fixture(t, dir+"chain.jsonl"), "\n"), verify.Options{Keys: set}
}

func check(lines []string, o verify.Options) (*verify.Verdict, error) {
	return verify.Stream(strings.NewReader(file(lines...)), o)
}

func TestKiwi(t *testing.T) {
	lines, options := kiwi(t, "")
	v, err := check(lines, options)
	if err != nil || v.Format != verify.FormatKiwi || v.Records != 12 || v.Unsigned != 1 || !strings.Contains(v.String(), "Kiwi's rules") {
		t.Fatalf("got %v, %v", v, err)
	}
	for i, want := range strings.Fields(fixture(t, "hashes.txt")) {
		if got := record.Hash(parse(lines[i])); got != want {
			t.Errorf("line %d hashes to %s, want %s", i+1, got, want)
		}
	}
	if _, err := check(lines[:7], options); verify.RuleOf(err) != verify.RuleUnsigned {
		t.Errorf("ending on the unsigned record: %v", err)
	}
	if _, err := check(kiwi(t, "not-rfc8785/")); verify.RuleOf(err) != verify.RuleBadSignature {
		t.Errorf("a second canonical form: %v", err)
	}
	tamper(t, lines[5:8], verify.Options{Keys: options.Keys}, lines)
}

func TestTamperingWithOurChain(t *testing.T) {
	lines := (&recordtest.Chain{Key: planeKey}).Jobs("acme", 4)
	tamper(t, lines[:1], verify.Options{Keys: keys}, lines)
}

var member = regexp.MustCompile(`"[a-z_]+": ?`)

// tamper changes, adds, duplicates and re-cases every member of each target, at
// any depth, then drops and swaps each line of the chain.
func tamper(t *testing.T, targets []string, o verify.Options, chain []string) {
	t.Helper()
	if _, err := check(chain, o); err != nil {
		t.Fatal(err)
	}
	fails := func(what string, lines []string) {
		t.Helper()
		if _, err := check(lines, o); verify.RuleOf(err) == "" {
			t.Errorf("%s: got %v", what, err)
		}
	}
	for _, line := range targets {
		at := slices.Index(chain, line)
		for _, span := range member.FindAllStringIndex(line, -1) {
			before, name, after := line[:span[0]], line[span[0]:span[1]], line[span[1]:]
			changed := "[" + after // breaks the syntax, unless replaced below
			switch {
			case after[0] == '"':
				changed = `"x` + after[1:]
			case after[0] >= '0' && after[0] <= '9':
				changed = string(after[0]%8+'1') + after[1:]
			}
			for what, edit := range map[string]string{
				"changed ": name + changed, "added before ": `"extra":1,` + name + after,
				"duplicated ": name + "null," + name + after, "re-cased ": strings.ToUpper(name) + after,
			} {
				if edit != name+after {
					fails(what+name, append(slices.Replace(slices.Clone(chain[:at+1]), at, at+1, before+edit), chain[at+1:at+2]...))
				}
			}
		}
	}
	for i := range len(chain) - 1 { // only a checkpoint shows that the last line was dropped
		fails("a line dropped", slices.Delete(slices.Clone(chain), i, i+1))
		swapped := slices.Clone(chain)
		swapped[i], swapped[i+1] = swapped[i+1], swapped[i]
		fails("lines swapped", swapped)
	}
}

func TestEveryByteCounts(t *testing.T) {
	line := []byte((&recordtest.Chain{Key: planeKey}).Jobs("acme", 1)[0])
	for i := range line {
		line[i] ^= 1
		if _, err := verify.Record(line, verify.Options{Keys: keys, AllowUnsigned: true}); verify.RuleOf(err) == "" {
			t.Errorf("a flipped bit in byte %d gave %v", i, err)
		}
		line[i] ^= 1
	}
}

func TestLongChain(t *testing.T) {
	lines := (&recordtest.Chain{Key: planeKey}).Jobs("acme", 300)
	options := verify.Options{Keys: keys, Org: "acme"}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(file(lines...))
	v, err := verify.Stream(strings.NewReader(utf16), options)
	if err != nil || !strings.HasPrefix(v.String(), "Verified: 300 records of org acme, seq 1 to 300\n") || v.Included ||
		v.HostsPinned || !v.OrgPinned {
		t.Fatalf("got %v, %v", v, err)
	}

	broken := errors.New("the disk failed")
	if _, err := verify.Stream(io.MultiReader(strings.NewReader(file(lines...)), iotest.ErrReader(broken)), options); !errors.Is(err, broken) {
		t.Errorf("a read error gave %v", err)
	}
	if _, err := verify.Stream(&failsOnce{strings.NewReader(lines[0]), io.ErrUnexpectedEOF}, options); err == nil {
		t.Error("a download that was cut after a whole record passed")
	}

	for _, i := range []int{250, 120} {
		lines[i] = strings.Replace(lines[i], "Fix", "Fax", 1)
	}
	_, err = check(lines, options)
	if want := `record "ver_job121" (seq 121, line 121) fails the rule bad-signature: `; err == nil || !strings.HasPrefix(err.Error(), want) {
		t.Errorf("got %v, want the first failure", err)
	}
}

// failsOnce ends with err the first time, and with io.EOF after that.
type failsOnce struct {
	io.Reader
	err error
}

func (f *failsOnce) Read(p []byte) (int, error) {
	n, err := f.Reader.Read(p)
	if err != nil {
		err, f.err = f.err, io.EOF
	}
	return n, err
}

func TestUnsignedIsNeverCalledVerified(t *testing.T) {
	v, err := check((&recordtest.Chain{}).Jobs("acme", 2), verify.Options{AllowUnsigned: true})
	if err != nil || v.Uncovered != 2 || strings.Contains(strings.ToLower(v.String()), "verified") {
		t.Errorf("got %v, %v", v, err)
	}
}

func TestChainSavedAsAnArrayIsNamed(t *testing.T) {
	lines := new(recordtest.Chain).Jobs("acme", 2)
	_, err := verify.Stream(strings.NewReader("\n["+strings.Join(lines, ",")+"]"), verify.Options{AllowUnsigned: true})
	if verify.RuleOf(err) != verify.RuleNotARecord || !strings.Contains(err.Error(), "JSON array") {
		t.Errorf("got %v", err)
	}
}
