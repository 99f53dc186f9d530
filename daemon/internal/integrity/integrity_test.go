package integrity

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/record"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newHome(t testing.TB) state.Home {
	h := state.Home{Dir: t.TempDir()}
	t.Setenv("KOLO_HOME", h.Dir)
	t.Setenv("KOLO_INTEGRITY", "")
	t.Setenv("KOLO_INTEGRITY_KEY_FILE", "")
	return h
}

func write(t testing.TB, h state.Home, name, text string) string {
	path := filepath.Join(h.Dir, name)
	must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)))
	return path
}

func TestReplacedFile(t *testing.T) {
	text := strings.Repeat("a", 4095) + "\nb\n" // its CRLF falls across two reads
	with := func(s string) func(string) error {
		return func(p string) error { return os.WriteFile(p, []byte(s), 0o600) }
	}
	for name, c := range map[string]struct {
		put  func(path string) error
		kind string
	}{
		"identical": {with(text), ""},
		"same size": {with(strings.ToUpper(text)), KindChanged},
		"CRLF":      {with(strings.ReplaceAll(text, "\n", "\r\n")), KindLineEndings},
		"gone":      {func(string) error { return nil }, KindMissing},
		"FIFO":      {func(p string) error { return syscall.Mkfifo(p, 0o600) }, KindNotRegular},
		"device":    {func(p string) error { return os.Symlink("/dev/zero", p) }, KindNotRegular},
		"folder":    {func(p string) error { return os.Mkdir(p, 0o700) }, KindNotRegular},
		"loop":      {func(p string) error { return os.Symlink(p, p) }, KindUnreadable},
		"huge":      {func(p string) error { return errors.Join(with("")(p), os.Truncate(p, 1<<40)) }, KindChanged},
	} {
		h := newHome(t)
		path := write(t, h, "a.md", text)
		_, err := Init(t.Context(), h, []string{"a.md"}, false, Options{})
		must(t, errors.Join(err, os.Remove(path), c.put(path)))
		r, kind := Check(t.Context(), h, Options{}), ""
		for _, p := range r.Problems {
			kind += p.Kind
		}
		if kind != c.kind || (r.State == record.IntegrityOK) != (kind == "") {
			t.Errorf("%s: %s, %v", name, r.State, r.Problems)
		}
	}
}

func TestSignedTextEscapesAsJavaScript(t *testing.T) {
	r := Registry{Version: 1, Patterns: []string{"<&>\u2028\x7f\x1f\b\"\\/é"}}
	want := `{"version":1,"createdAt":"","updatedAt":null,"patterns":["<&>` + "\u2028\x7f" + `\u001f\b\"\\/é"],"entries":[]}`
	if got := string(r.signedText()); got != want {
		t.Errorf("got %s", got)
	}
}

func TestCrashAroundTheEvent(t *testing.T) {
	h := newHome(t)
	old := fill(t, h, 400, 1) // more than an event lists
	older, err := os.ReadFile(h.Registry())
	must(t, errors.Join(err, os.Rename(h.Registry(), h.NextRegistry())))
	if r := Check(t.Context(), h, Options{}); r.State != record.IntegrityOK || r.Registry.Digest() != old.Digest() {
		t.Fatalf("a logged registry was not installed: %v", r.Problems)
	}
	must(t, os.Rename(h.Registry(), h.NextRegistry()))
	fill(t, h, 1, 2) // init finishes without force
	write(t, h, "integrity/registry.next.json", string(older))
	if r := Check(t.Context(), h, Options{}); r.State != record.IntegrityOK || r.Registry.Digest() == old.Digest() {
		t.Fatalf("a registry that the log doesn't end on was installed: %v", r.Problems)
	}
}

func TestConcurrentUpdatesAllLast(t *testing.T) {
	h := newHome(t)
	fill(t, h, 1, 1)
	var wg sync.WaitGroup
	for i := range 8 {
		path := write(t, h, fmt.Sprint(i), "x")
		wg.Go(func() {
			if _, err := Update(t.Context(), h, []string{path}, Options{}); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if r := Check(t.Context(), h, Options{}); len(r.Files) != 9 {
		t.Errorf("%d files, %v", len(r.Files), r.Problems)
	}
}

func TestNameNotUTF8(t *testing.T) {
	if _, err := newEntries([]string{"/a\xff"}, ""); err == nil || !strings.Contains(err.Error(), `/a\xff: its name isn't UTF-8`) {
		t.Errorf("got %v", err)
	}
}

func TestPolicyIsEqualOnEveryHost(t *testing.T) {
	want := canon.Digest([]byte(`[{"path":"$KOLO_HOME/a","sha256":"x"},{"path":"./~/a","sha256":"x"},` +
		`{"path":"/srv/a","sha256":"x"},{"path":"a","sha256":"x"},{"path":"~/a","sha256":"x"}]`))
	for _, r := range []Roots{{"/u/.kolo/w", "/u/.kolo", "/u"}, {"/w", "/w/k", "/srv/u"}} {
		var files []record.PolicyFile
		for _, path := range []string{r.User + "/a", r.Repo + "/a", "a", "~/a", r.Home + "/a", "/srv/a"} {
			files = append(files, record.PolicyFile{Path: path, SHA256: "x"})
		}
		if list, hash := Policy(files, r); hash != want {
			t.Errorf("%v: %v", r, list)
		}
	}
}

func TestLinksAreJudgedByTheirContent(t *testing.T) {
	h := newHome(t)
	link := filepath.Join(h.Dir, "link")
	must(t, os.Symlink(write(t, h, "a", "one"), link))
	_, err := Init(t.Context(), h, []string{"**"}, false, Options{}) // the host's own state stays out
	must(t, errors.Join(err, Check(t.Context(), h, Options{}).Err()))
	must(t, errors.Join(os.Remove(link), os.Symlink(write(t, h, "b", "two"), link)))
	if r := Check(t.Context(), h, Options{}); len(r.Problems) != 1 || r.Problems[0].Path != link {
		t.Errorf("got %v", r.Problems)
	}
}

func TestExtendApprovesOnlyWhatItNames(t *testing.T) {
	h := newHome(t)
	kept := write(t, h, "old/kept.md", "a")
	_, err := Init(t.Context(), h, []string{"old"}, false, Options{})
	must(t, err)
	write(t, h, "old/kept.md", "changed")
	write(t, h, "old/omitted.md", "a")
	added := write(t, h, "new/added.md", "a")
	if _, err := Extend(t.Context(), h, []string{"new"}, map[string]string{kept: canon.Digest([]byte("expected"))[7:]}); err == nil {
		t.Error("other bytes than the expected ones were accepted")
	}
	c, err := Extend(t.Context(), h, []string{"new", "*/*.md"}, map[string]string{kept: ""})
	must(t, err)
	if len(c.Files) != 1 || c.Files[0].Path != added || len(c.Registry.Patterns) != 3 {
		t.Errorf("the change is %+v under %q", c.Files, c.Registry.Patterns)
	}
	if problems := Check(t.Context(), h, Options{}).Problems; len(problems) != 1 || problems[0].Path != kept {
		t.Errorf("the gate finds %v", problems)
	}
}
