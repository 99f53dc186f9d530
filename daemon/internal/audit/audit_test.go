package audit_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/countersign/countersign/daemon/internal/audit"
)

// In virtual time the clock starts on 2000-01-01.
const (
	january  = "audit-2000-01.jsonl"
	february = "audit-2000-02.jsonl"
	march    = "audit-2000-03.jsonl"
	day      = 24 * time.Hour
)

type folder struct {
	*testing.T
	dir string
}

func newFolder(t *testing.T) folder { return folder{t, filepath.Join(t.TempDir(), "audit")} }

func (f folder) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f folder) add(n int) (head audit.Head) {
	f.Helper()
	for i := range n {
		var err error
		head, err = audit.Open(f.dir).Append(audit.Event{Action: "test.event", Outcome: audit.OK, Detail: map[string]int{"n": i}})
		f.must(err)
	}
	return head
}

func (f folder) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(f.dir, name))
	return string(data)
}

func (f folder) write(name, text string) {
	f.Helper()
	f.must(os.WriteFile(filepath.Join(f.dir, name), []byte(text), 0o600))
}

func (f folder) remove(name string) { f.must(os.Remove(filepath.Join(f.dir, name))) }

func (f folder) edit(name string, change func(lines []string) []string) {
	f.write(name, strings.Join(change(slices.Collect(strings.Lines(f.read(name)))), ""))
}

func (f folder) verify(month string) audit.Report {
	f.Helper()
	report, err := audit.Verify(f.dir, audit.Options{Month: month})
	f.must(err)
	return report
}

func (f folder) intact(events int64) {
	f.Helper()
	if r := f.verify(""); len(r.Breaks)+len(r.Acknowledged) > 0 || r.Events != events || r.LastSeq != events {
		f.Fatalf("got %+v, want %d sound events", r, events)
	}
}

// threeMonths logs seq 1 to 6 over two days of January, 7 to 9 in February and 10 to 13 in March.
func threeMonths(t *testing.T) folder {
	f := newFolder(t)
	f.add(3)
	time.Sleep(day)
	f.add(3)
	time.Sleep(31 * day)
	f.add(3)
	time.Sleep(30 * day)
	f.add(4)
	return f
}

func TestMonthsAndDays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := threeMonths(t)
		f.intact(13)
		const first = `{"ts":"2000-01-01T00:00:00.000Z","seq":1,"identity":null,"device":null,"scope":null,` +
			`"action":"test.event","outcome":"ok","source":null,"detail":{"n":0},` +
			`"prev":"0000000000000000000000000000000000000000000000000000000000000000","hash":"`
		if !strings.HasPrefix(f.read(january), first) {
			t.Errorf("the log starts %s", f.read(january))
		}
		var closed []string
		for line := range strings.Lines(f.read("HEADS.jsonl")) {
			closed = append(closed, strings.Split(line, `,"lineHash"`)[0])
		}
		want := []string{
			`{"day":"2000-01-01","month":"2000-01","seq":3`,
			`{"day":"2000-01-02","month":"2000-01","seq":6`,
			`{"day":"2000-02-02","month":"2000-02","seq":9`,
		}
		if !slices.Equal(closed, want) {
			t.Errorf("the closing heads are %q", closed)
		}
		for month, want := range map[string][2]int64{"2000-01": {1, 6}, "2000-02": {7, 9}, "2000-03": {10, 13}} {
			if r := f.verify(month); len(r.Breaks) > 0 || r.FirstSeq != want[0] || r.LastSeq != want[1] {
				t.Errorf("%s: %+v", month, r)
			}
		}
		for _, month := range []string{"1999-12", "2000-04"} {
			if _, err := audit.Verify(f.dir, audit.Options{Month: month}); !errors.Is(err, audit.ErrNoLog) {
				t.Errorf("%s: %v", month, err)
			}
		}
	})
}

func TestClockStepsBack(t *testing.T) {
	var dir string
	synctest.Test(t, func(t2 *testing.T) {
		dir = filepath.Join(t.TempDir(), "audit")
		time.Sleep(40 * day)
		folder{t2, dir}.add(2)
	})
	synctest.Test(t, func(t *testing.T) {
		f := folder{t, dir}
		if head := f.add(1); head.Day != "2000-02-10" || head.Month != "2000-02" || !strings.HasPrefix(head.TS, "2000-01-01") ||
			f.read(january) != "" {
			t.Errorf("with the clock set back, the head is %+v", head)
		}
		time.Sleep(40 * day)
		f.add(1)
		time.Sleep(day)
		f.add(1)
		f.intact(5)
		if days := f.read("HEADS.jsonl"); strings.Count(days, "\n") != 1 || !strings.Contains(days, `"seq":4`) {
			t.Errorf("the closing heads are %s", days)
		}
	})
}

func drop(from, to int) func([]string) []string {
	return func(lines []string) []string { return slices.Delete(lines, from, to) }
}

func TestTampering(t *testing.T) {
	replace := func(f folder, name, old, text string) { f.write(name, strings.Replace(f.read(name), old, text, 1)) }
	for name, c := range map[string]struct {
		tamper      func(folder)
		month, want string
	}{
		"an edit": {
			func(f folder) { replace(f, february, `"n":1`, `"n":7`) }, "2000-02", february + ", line 2, seq 8: the line doesn't match",
		},
		"the last line": {
			func(f folder) { replace(f, march, `"n":3`, `"n":7`) }, "2000-03", march + ", line 4, seq 13: the line doesn't match",
		},
		"a removal":        {func(f folder) { f.edit(january, drop(1, 2)) }, "2000-01", january + ", line 2, seq 2: the line holds seq 3"},
		"the first line":   {func(f folder) { f.edit(january, drop(0, 1)) }, "2000-01", january + ", line 1, seq 1: the file starts at seq 2"},
		"a month's end":    {func(f folder) { f.edit(february, drop(2, 3)) }, "2000-02", march + ", line 1, seq 9"},
		"a missing month":  {func(f folder) { f.remove(february) }, "2000-02", march + ", line 1, seq 7: the file starts at seq 10"},
		"the newest month": {func(f folder) { f.remove(march) }, "2000-03", "seq 10: the log ends here"},
		"every month": {
			func(f folder) {
				f.remove(january)
				f.remove(february)
				f.remove(march)
			}, "2000-01", "seq 1: the log ends here",
		},
		"all but HEADS": {
			func(f folder) {
				f.remove(january)
				f.remove(february)
				f.remove(march)
				f.remove("HEAD")
			}, "2000-01", "HEAD is missing",
		},
		"a cut tail": {func(f folder) { f.edit(march, drop(2, 4)) }, "2000-03", march + ", line 3, seq 12: the log ends here"},
		"a cut inside": {
			func(f folder) { f.write(march, f.read(march)[:len(f.read(march))-50]) },
			"2000-03",
			march + ", line 4, seq 13: this is not an audit event",
		},
		"a cut with no HEAD": {
			func(f folder) {
				f.edit(march, drop(2, 4))
				f.remove("HEAD")
			}, "2000-03", "HEAD is missing",
		},
		"an empty HEAD": {func(f folder) { f.write("HEAD", "") }, "2000-03", "HEAD can't be read"},
		"HEADS removed": {func(f folder) { f.remove("HEADS.jsonl") }, "2000-01", "the closing head of 2000-01-01 was removed"},
		"a closing head": {
			func(f folder) { replace(f, "HEADS.jsonl", `"seq":3`, `"seq":2`) },
			"2000-01",
			january + ", line 2, seq 2: the line isn't the closing head",
		},
		"junk at the end": {func(f folder) { f.write(march, f.read(march)+"junk\n") }, "2000-03", march + ", line 5, seq 14: this is not"},
		"CRLF": {
			func(f folder) { f.write(march, strings.ReplaceAll(f.read(march), "\n", "\r\n")) },
			"2000-03",
			"line 1, seq 10: the line ends in CRLF",
		},
		"a byte-order mark": {func(f folder) { f.write(january, "\ufeff"+f.read(january)) }, "2000-01", "byte-order mark"},
		"a reorder": {func(f folder) {
			f.edit(march, func(l []string) []string { return []string{l[0], l[2], l[1], l[3]} })
		}, "2000-03", march + ", line 2, seq 11"},
		"a link to nowhere": {func(f folder) {
			f.remove(march)
			f.must(os.Symlink(os.DevNull, filepath.Join(f.dir, march)))
		}, "2000-03", "the log ends here"},
		"a FIFO for HEAD": {func(f folder) {
			f.remove("HEAD")
			f.must(syscall.Mkfifo(filepath.Join(f.dir, "HEAD"), 0o600))
		}, "2000-03", "HEAD is missing"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := threeMonths(t)
				c.tamper(f)
				if r := f.verify(""); len(r.Breaks) == 0 || !strings.Contains(r.Breaks[0].String(), c.want) {
					t.Fatalf("got %v, want %q", r.Breaks, c.want)
				}
				if len(f.verify(c.month).Breaks) == 0 {
					t.Errorf("--month %s passes", c.month)
				}
				head := f.add(2)
				if r := f.verify(""); len(r.Breaks) == 0 || r.LastHash != head.Digest() {
					t.Fatalf("after more appends: %+v", r)
				}

				accepted, err := audit.Open(f.dir).Acknowledge(audit.Event{}, "a test")
				time.Sleep(31 * day)
				f.add(2)
				if r := f.verify(""); err != nil || len(r.Breaks) > 0 || len(accepted) == 0 || !slices.Equal(r.Acknowledged, accepted) {
					t.Fatalf("after acknowledging %v (%v): %+v", accepted, err, r)
				}
				if r := f.verify("2000-03"); len(r.Breaks) > 0 {
					t.Errorf("March, after acknowledging: %+v", r)
				}
				f.edit("audit-2000-04.jsonl", drop(1, 2))
				if len(f.verify("").Breaks) == 0 {
					t.Error("the acknowledgement covers a later cut")
				}
			})
		})
	}
}

func TestAcknowledgementCoversOnlyWhatWasSeen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFolder(t)
		f.add(6)
		f.edit(january, drop(1, 2))
		f.edit(january, drop(4, 5))
		_, err := audit.Open(f.dir).Acknowledge(audit.Event{}, "a test")
		if r := f.verify(""); err != nil || len(r.Breaks) > 0 {
			t.Fatal(r, err)
		}
		f.edit(january, drop(1, 2))
		if len(f.verify("").Breaks) != 1 {
			t.Errorf("a widened gap gives %+v", f.verify(""))
		}
	})
}

// An append writes HEADS.jsonl, then its lines, then HEAD. Stop it at every byte.
func TestCrashAtEveryByte(t *testing.T) {
	for name, wait := range map[string]time.Duration{"the same day": 0, "a new month": 31 * day} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFolder(t)
				f.add(2)
				time.Sleep(wait)
				file := "audit-" + time.Now().UTC().Format("2006-01") + ".jsonl"
				head, before := f.read("HEAD"), f.read(file)
				f.add(2)
				days, lines := f.read("HEADS.jsonl"), f.read(file)[len(before):]

				for cut := 0; cut <= len(days)+len(lines); cut++ {
					f.write("HEAD", head)
					f.write("HEADS.jsonl", days[:min(cut, len(days))])
					written := lines[:max(cut-len(days), 0)]
					f.write(file, before+written)
					whole := int64(strings.Count(written, "\n") + btoi(len(written) < len(lines) && lines[len(written)] == '\n'))
					torn := written != "" && !strings.HasSuffix(written, "\n") && lines[len(written)] != '\n'
					f.intact(2 + whole)
					if f.verify("").Torn != torn {
						t.Fatalf("cut at %d: torn is not %v", cut, torn)
					}
					f.add(1)
					f.intact(3 + whole + int64(btoi(torn)))
					if strings.Contains(f.read(file), audit.ActionTear) != torn || f.read("HEADS.jsonl") != days {
						t.Fatalf("cut at %d left\n%s%s", cut, f.read(file), f.read("HEADS.jsonl"))
					}
				}
			})
		})
	}
}

func btoi(b bool) int {
	if b {
		return 1
	}
	return 0
}

func TestPowerCuts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFolder(t)
		f.add(1)
		lagging := f.read("HEAD")
		f.add(3)
		f.write("HEAD", lagging)
		f.write(january, f.read(january)+strings.Repeat("\x00", 4096)+"the next page, whole\n")
		f.intact(4)
		time.Sleep(31 * day) // and the host stays off
		f.add(1)
		f.intact(6)
		if r := f.verify("2000-02"); len(r.Breaks) > 0 || !strings.Contains(f.read(january), `"bytes":4117`) {
			t.Errorf("%+v\n%s", r, f.read(january))
		}
	})
}

func TestConcurrentCallers(t *testing.T) {
	f := newFolder(t)
	logs := []*audit.Log{audit.Open(f.dir), audit.Open(f.dir)}
	seqs := make([]int64, 64*5)
	var callers sync.WaitGroup
	for caller := range 64 {
		callers.Go(func() {
			for i := caller * 5; i < caller*5+5; i++ {
				head, err := logs[caller%2].Append(audit.Event{Action: "test.event", Outcome: audit.OK, Detail: i})
				seqs[i] = head.Seq
				if err != nil {
					t.Error(err)
				}
			}
			if r, err := audit.Verify(f.dir, audit.Options{}); err != nil || len(r.Breaks) > 0 {
				t.Errorf("verifying meanwhile: %+v, %v", r, err)
			}
		})
	}
	callers.Wait()
	f.intact(64 * 5)
	_, err := audit.Verify(f.dir, audit.Options{Visit: func(seq int64, _, line []byte) {
		if want := fmt.Sprintf(`"detail":%d,`, slices.Index(seqs, seq)); !bytes.Contains(line, []byte(want)) {
			t.Errorf("seq %d was given to another caller's event: %s", seq, line)
		}
	}})
	f.must(err)
}

func TestEventsAreRedactedAndNeverRefusedForSize(t *testing.T) {
	f := newFolder(t)
	_, err := audit.Open(f.dir).Append(
		audit.Event{Identity: "bad \xff\n", Action: "a", Outcome: "ok",
			Detail: map[string]any{"x": map[string]string{"password": "plainvalue123"}, "path": "\xff"}},
		audit.Event{Action: "b", Outcome: "ok", Detail: strings.Repeat("é", audit.MaxDetail)})
	f.must(err)
	f.intact(2)
	text := f.read("audit-" + time.Now().UTC().Format("2006-01") + ".jsonl")
	if strings.Contains(text, "plainvalue123") || !strings.Contains(text, `"bytes":131074`) || len(text) > audit.MaxDetail {
		t.Errorf("the log holds %.600s", text)
	}
}

func TestTailAndLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := threeMonths(t)
		_, err := audit.Open(f.dir).Append(audit.Event{Action: "other", Outcome: "ok",
			Detail: map[string]string{"action": "test.event", "pad": strings.Repeat("x", 9000)}})
		f.must(err)
		f.write(march, f.read(march)+`{"ts":"torn`)
		seqs := func(c *audit.Cursor) (got []int64) {
			f.must(c.Read(func(line []byte) error {
				e, err := audit.Decode(line)
				got = append(got, e.Seq)
				return err
			}))
			return got
		}
		var cursors []*audit.Cursor
		for n := range 17 {
			c, err := audit.Tail(f.dir, n)
			if got := seqs(c); err != nil || len(got) != min(n, 14) || n > 0 && got[len(got)-1] != 14 {
				t.Errorf("the last %d are %v, %v", n, got, err)
			}
			cursors = append(cursors, c)
		}
		if e, err := audit.Last(f.dir, "test.", func(audit.Entry) bool { return true }); err != nil || e.Seq != 13 {
			t.Errorf("the last test event is %+v, %v", e, err)
		}
		time.Sleep(31 * day)
		f.add(1)
		for n, c := range cursors {
			if got := seqs(c); !slices.Equal(got, []int64{15, 16}) {
				t.Errorf("after the last %d came %v", n, got)
			}
		}
	})
}

func TestKurahi(t *testing.T) {
	for name, events := range map[string]int64{"audit": 30, "lone-surrogate/audit": 1} {
		source := "../../../../shared/fixtures/kurahi/" + name
		if _, err := os.Stat(source); err != nil {
			t.Skip("the kurahi fixtures are not beside this checkout")
		}
		f := newFolder(t)
		f.must(os.CopyFS(f.dir, os.DirFS(source)))
		f.intact(events)
		f.add(2)
		f.intact(events + 2)
	}
}

func FuzzLog(f *testing.F) {
	seed := folder{dir: f.TempDir()}
	head, _ := audit.Open(seed.dir).Append(audit.Event{Action: "a", Outcome: "ok"}, audit.Event{Action: "b", Outcome: "ok"})
	name := "audit-" + head.Month + ".jsonl"
	good, goodHead := seed.read(name), seed.read("HEAD")
	f.Add(good, goodHead, "")
	f.Fuzz(func(t *testing.T, lines, head, days string) {
		f := folder{t, t.TempDir()}
		f.write(name, lines)
		f.write("HEAD", head)
		f.write("HEADS.jsonl", days)
		before, err := audit.Verify(f.dir, audit.Options{})
		if err == nil && len(before.Breaks) == 0 && head == goodHead && !strings.HasPrefix(lines+"\n", good) {
			t.Error("a changed log verifies")
		}
		added := f.add(1)
		if after := f.verify(""); after.LastHash != added.Digest() || err == nil && len(before.Breaks) > 0 && len(after.Breaks) == 0 &&
			days == "" {
			t.Errorf("an append took the log from %+v to %+v", before, after)
		}
	})
}
