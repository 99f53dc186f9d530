package audit_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestMonthFailsWhenTheNextOpensWithDamage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := threeMonths(t)
		f.edit(march, drop(2, 4))
		f.remove("HEAD")
		time.Sleep(31 * day)
		f.add(1)
		if r := f.verify("2000-03"); len(r.Breaks) != 1 || !strings.Contains(r.Breaks[0].Problem, "HEAD is missing") {
			t.Errorf("March lost its tail, and verify says %+v", r)
		}
	})
}

func TestPowerCutWhileClosingADay(t *testing.T) {
	for _, remains := range []string{strings.Repeat("\x00", 160), `{"day":"2000` + strings.Repeat("\x00", 400), "\x00\x00\x00\x00Z\"}\n"} {
		synctest.Test(t, func(t *testing.T) {
			f := threeMonths(t)
			f.write("HEADS.jsonl", f.read("HEADS.jsonl")+remains)
			f.intact(13)
			time.Sleep(day)
			f.add(1)
			f.intact(14)
			if days := f.read("HEADS.jsonl"); strings.Contains(days, "\x00") {
				t.Errorf("HEADS.jsonl is %q", days)
			}
		})
	}
}

func TestZerosOverAClosedDayAreNoCrash(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := threeMonths(t)
		f.write("HEADS.jsonl", strings.Replace(f.read("HEADS.jsonl"), "2000-02-02", "\x00", 1))
		for range 2 {
			if r := f.verify(""); len(r.Breaks) == 0 {
				t.Errorf("February's closing head is gone, and verify says %+v", r)
			}
			time.Sleep(day)
			f.add(1)
		}
	})
}

func TestHeadWithAnotherSeq(t *testing.T) {
	f := newFolder(t)
	f.add(3)
	f.write("HEAD", strings.Replace(f.read("HEAD"), `"seq":3`, `"seq":9`, 1))
	if r := f.verify(""); len(r.Breaks) == 0 {
		t.Errorf("HEAD names seq 9, and verify says %+v", r)
	}
}

func TestAMonthCoversWhatAFastClockFiledLater(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		folder{t, dir}.add(1)
		time.Sleep(3 * 366 * day)
		folder{t, dir}.add(1)
	})
	synctest.Test(t, func(t *testing.T) { // the clock is corrected
		const ahead = "audit-2003-01.jsonl"
		f := folder{t, dir}
		f.add(1)
		time.Sleep(40 * day)
		f.add(1)
		for _, month := range []string{"", "2000-01", "2000-02"} {
			if r := f.verify(month); len(r.Breaks) > 0 || r.LastSeq != 4 || r.Ahead != ahead {
				t.Errorf("month %q: %+v", month, r)
			}
		}
		time.Sleep(3*366*day - 39*day) // that month comes, and its own events follow
		f.add(1)
		f.edit(ahead, drop(1, 2))
		if r := f.verify("2000-01"); len(r.Breaks) != 1 {
			t.Errorf("an event of January was removed, and verify says %+v", r)
		}
	})
}
