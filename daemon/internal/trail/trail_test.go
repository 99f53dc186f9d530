package trail

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/trailfile"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func noted(t *testing.T, uses ...agent.ToolUse) Notes {
	notes := Notes(filepath.Join(t.TempDir(), "new", "notes"))
	for _, use := range uses {
		must(t, notes.Add(eventOf(use)))
	}
	return notes
}

func eventOf(use agent.ToolUse) agent.Event {
	if use.Outcome != "" {
		return agent.Event{Kind: agent.ToolEnded, Use: use}
	}
	return agent.Event{Kind: agent.ToolStarted, Use: use}
}

// sealed seals the notes, and reads the trail as an outsider would.
func sealed(t *testing.T, notes ...Notes) trailfile.Trail {
	folder := t.TempDir()
	summary, err := Seal(folder, 0, notes...)
	must(t, err)
	text, err := Read(folder)
	must(t, err)
	got, err := trailfile.Check(text, record.Record{Execution: record.Execution{Trail: record.Known(summary)}})
	must(t, err)
	return got
}

func TestStartsAndEndsArePaired(t *testing.T) {
	type uses = []agent.ToolUse
	for name, c := range map[string]struct {
		uses
		want string
	}{
		"by id, out of order": {uses{{ID: "1"}, {ID: "2"}, {ID: "2", Outcome: "failed"}, {ID: "1", Outcome: "ok"}}, "[ok failed]"},
		"a hook called twice": {uses{{ID: "1"}, {ID: "1"}, {ID: "1", Outcome: "ok"}, {ID: "1", Outcome: "ok"}}, "[ok]"},
		"one of two refuses":  {uses{{ID: "1"}, {ID: "1", Refusal: "no"}, {ID: "1", Outcome: "failed"}}, "[refused]"},
		"run though refused":  {uses{{ID: "1", Refusal: "no"}, {ID: "1", Outcome: "ok"}}, "[ok]"},
		"an id used again":    {uses{{ID: "1"}, {ID: "1", Outcome: "ok"}, {ID: "1"}, {ID: "1", Outcome: "failed"}}, "[ok failed]"},
		"an end alone":        {uses{{ID: "1", Outcome: "odd"}}, "[done]"},
		"no id, hook twice":   {uses{{Payload: "a"}, {Payload: "a"}, {Payload: "b", Outcome: "ok"}, {Payload: "b", Outcome: "ok"}}, "[ok]"},
		"no id, side by side": {uses{{Payload: "a"}, {Payload: "b"}, {Payload: "c", Outcome: "ok"}, {Payload: "d", Outcome: "ok"}}, "[ok ok]"},
		"no id, denied once":  {uses{{Payload: "a"}, {Payload: "b"}, {Payload: "c", Outcome: "ok"}}, "[unfinished ok]"},
		"no id, two commands": {uses{{Target: "a"}, {Target: "b"}, {Target: "a", Outcome: "ok"}}, "[ok unfinished]"},
	} {
		var got []string
		for _, call := range sealed(t, noted(t, c.uses...)).Listed {
			got = append(got, call.Outcome)
		}
		if fmt.Sprint(got) != c.want {
			t.Errorf("%s: got %v, want %s", name, got, c.want)
		}
	}
}

func TestNoSecretReachesTheDisk(t *testing.T) {
	secret := "ghp_" + "Zq8Lw3Xk9Tb2Vn7Rc4Hy6Jd1Mf5Gs0PaUe2B"
	random := rand.New(rand.NewPCG(1, 2))
	var uses []agent.ToolUse
	for range 100 {
		// The first word shrinks when it is redacted, which brings the text near either cut into view.
		long := "TOKEN=" + strings.Repeat("x9", 2*maxTarget-random.IntN(30))
		for _, before := range []string{"", strings.Repeat(" ", maxTarget-random.IntN(40)), long} {
			uses = append(uses, agent.ToolUse{Tool: "Bash", Target: before + " " + secret + " \xff", Refusal: "not " + secret})
		}
	}
	text, err := os.ReadFile(string(noted(t, uses...)))
	must(t, err)
	if strings.Contains(string(text), secret[:8]) {
		t.Error("the notes hold the start of a secret")
	}
}

func TestConcurrentHooksAndATornLine(t *testing.T) {
	notes := noted(t, agent.ToolUse{ID: "torn"})
	must(t, os.Truncate(string(notes), 20))
	var hooks sync.WaitGroup
	for i := range 200 {
		hooks.Go(func() {
			for _, outcome := range []string{"", "ok"} {
				if err := notes.Add(eventOf(agent.ToolUse{ID: fmt.Sprint(i), Target: strings.Repeat("x ", 2000), Outcome: outcome})); err != nil {
					t.Error(err)
				}
			}
		})
	}
	hooks.Wait()
	got := sealed(t, notes)
	if got.Calls != 200 || got.Lost != 1 || slices.ContainsFunc(got.Listed, func(c trailfile.Call) bool { return c.Outcome != "ok" }) {
		t.Errorf("got %+v", got.Header)
	}
}

func TestCallsPastTheLimitAreCounted(t *testing.T) {
	notes := noted(t, agent.ToolUse{ID: "1", Tool: "Bash"})
	must(t, notes.append([]byte(strings.Repeat(strings.Repeat(" ", 1<<20)+`{"key":"padding","by_id":true}`+"\n", maxNotes>>20))))
	for _, use := range []agent.ToolUse{{ID: "2", Target: "late", Refusal: "no"}, {ID: "3"}, {ID: "1", Outcome: "ok"}} {
		must(t, notes.Add(eventOf(use)))
	}
	if got := sealed(t, notes); got.Calls != 4 || got.Unlisted != 2 || got.Refused != 1 || got.Listed[0].Outcome != "ok" {
		t.Errorf("got %+v", got)
	}
}

func TestTheFirstSealStandsAndEachHasItsOwnSalt(t *testing.T) {
	notes, folder := noted(t, agent.ToolUse{ID: "1"}), t.TempDir()
	first, err := Seal(folder, 0, notes)
	must(t, err)
	other, err := Seal(t.TempDir(), 0, notes)
	must(t, err)
	again, err := Seal(folder, 1)
	if err != nil || again != first || other.Hash == first.Hash {
		t.Errorf("first %v, again %v, elsewhere %v: %v", first, again, other, err)
	}
}

func TestActivity(t *testing.T) {
	write := func(path, outcome, refusal string) agent.ToolUse {
		return agent.ToolUse{ID: path, Tool: "Write", Writes: []string{path}, Outcome: outcome, Refusal: refusal}
	}
	for want, uses := range map[string][]agent.ToolUse{
		"[] ran false, pending false":   {{ID: "1", Tool: "Bash", Refusal: "no"}, {ID: "2", Tool: "Read", Outcome: "ok"}},
		"[/a] ran false, pending false": {write("/a", "", ""), write("/a", "ok", ""), write("/b", "", "no"), write("/c", "failed", "")},
		"[] ran true, pending true":     {write("/a", "", "")},
		"[] ran true, pending false":    {{ID: "1", Tool: "mcp__db__migrate", Outcome: "ok"}},
	} {
		a, err := noted(t, uses...).Activity()
		if got := fmt.Sprintf("%v ran %v, pending %v", a.Written, a.Ran, a.Pending); err != nil || got != want || a.First.IsZero() {
			t.Errorf("got %s, want %s: %v", got, want, err)
		}
	}
}
