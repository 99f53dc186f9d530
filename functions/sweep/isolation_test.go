package sweep_test

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/functions/table/awsmodel"
	"github.com/countersign/countersign/functions/table/intercept"
	"github.com/countersign/countersign/functions/table/tabletest"
)

var numbers = regexp.MustCompile(`":\d+`)

// The ways in which a stored item can be bad.
var damages = map[string]func(*table.Write){
	"gone":         func(w *table.Write) { w.Op = table.Delete },
	"undecodable":  func(w *table.Write) { w.Item = table.Item{Key: w.Key} },
	"cut short":    func(w *table.Write) { w.Data = w.Data[:len(w.Data)*2/3] },
	"oversized":    func(w *table.Write) { w.Data = append(w.Data, bytes.Repeat([]byte("x"), 399<<10-len(w.Data))...) },
	"huge numbers": func(w *table.Write) { w.Data = numbers.ReplaceAll(w.Data, []byte(`":9223372036854775807`)) },
	"a bad tag":    func(w *table.Write) { w.Tag = "\x00" },
}

func copyOf(items []table.Item) *tabletest.Memory {
	tbl := tabletest.NewMemory()
	for _, item := range items {
		tbl.Force(table.Write{Item: item})
	}
	return tbl
}

// busyOrgs returns a table in which each org has job 1 sealed and linked, and jobs 2 and 3 waiting.
func busyOrgs(t *testing.T) (items []table.Item, bad, good org) {
	at(t, tabletest.NewMemory(), -time.Hour, func(w world) {
		bad, good = w.org("bad"), w.org("good")
		for _, o := range []org{bad, good} {
			w.leave(o, 1, 1)
			must(w.sweep())
			w.call(o.host.Token, http.MethodGet, "checkpoint", nil)
			w.approve(o, 2)
		}
		w.leave(bad, 2, 3)
		w.leave(good, 2, 3)
		items = w.table.Dump()
	})
	return items, bad, good
}

func TestABadItemStallsNoOtherOrg(t *testing.T) {
	items, bad, good := busyOrgs(t)
	// An org goes on past any of these, and sending the work again mends it.
	mendable := regexp.MustCompile(`^(INBOX#|LEASE#|CHECKPOINT#|DUE|MERGED#|WAIT#|REVIEWS#|CLAIM#bad#ver_job2)`)
	kinds := map[string]bool{}
	for _, item := range items {
		if !slices.Contains(strings.Split(item.PK+"#"+item.SK, "#"), bad.name) {
			continue
		}
		kind, _, _ := strings.Cut(item.PK, "#")
		if kinds[kind] && (kind == "LOOKUP" || kind == "WAIT") {
			continue
		}
		kinds[kind] = true
		for name, damage := range damages {
			t.Run(fmt.Sprintf("%.30s %.30s %s", item.PK, item.SK, name), func(t *testing.T) {
				at(t, copyOf(items), 0, func(w world) {
					write := table.Write{Item: item}
					write.Data = bytes.Clone(item.Data)
					damage(&write)
					w.table.Force(write)

					_, _ = w.sweep() // it may well report the damage
					w.holds(good, 1, 2, 3)
					for n := 1; n <= 4; n++ {
						w.attest(bad, n)
						w.merge(bad, n)
					}
					bundle := w.call(bad.host.Token, http.MethodGet, "jobs/job1/bundle", nil).Code
					if status := w.attest(good, 4); status != http.StatusCreated {
						t.Errorf("the other org's next job got %d", status)
					}
					if mendable.MatchString(item.PK) {
						report, err := w.sweep()
						w.holds(bad, 1, 2, 3, 4)
						if err != nil || report.SetAside+int(report.OldestPendingSeconds) != 0 || bundle != http.StatusOK {
							t.Errorf("after it was sent again: %+v, %v; a bundle got %d", report, err, bundle)
						}
					}
				})
			})
		}
	}
	for _, kind := range strings.Fields("HEAD LEASE CHECKPOINT REC CLAIM IDEM LOOKUP INBOX MERGED REVIEWS WAIT DUE") {
		if !kinds[kind] {
			t.Errorf("no %s item was damaged", kind)
		}
	}
}

// Its host was told 202, and has no reason to send it again.
func TestADamagedDraftIsSealedOrReported(t *testing.T) {
	items, bad, _ := busyOrgs(t)
	claim := items[slices.IndexFunc(items, func(item table.Item) bool { return item.PK == "CLAIM#bad#ver_job2" })]
	all := maps.Clone(damages)
	all["called sealed"] = func(w *table.Write) { w.Tag = "sealed" }
	all["called set aside"] = func(w *table.Write) { w.Tag = "aside" }
	for name, damage := range all {
		t.Run(name, func(t *testing.T) {
			at(t, copyOf(items), 0, func(w world) {
				write := table.Write{Item: claim}
				write.Data = bytes.Clone(claim.Data)
				damage(&write)
				w.table.Force(write)
				if report, _ := w.sweep(); report.SetAside > 0 {
					w.attest(bad, 2)
					must(w.sweep())
				}
				w.holds(bad, 2, 3)
			})
		})
	}
}

func TestStrayItemsStallNoOrg(t *testing.T) {
	items, bad, good := busyOrgs(t)
	at(t, copyOf(items), 0, func(w world) {
		for _, pk := range []string{"INBOX#0", "INBOX#7", "DUE"} {
			for i := range 40 {
				for _, sk := range []string{"a%d", "#%d", "bad#%d", "bad#0#%0990d", "good%d", "z %d#1#job"} {
					w.table.Force(table.Write{Item: table.Item{Key: table.Key{PK: pk, SK: fmt.Sprintf(sk, i)}}})
				}
			}
		}
		if report, err := w.sweep(); err != nil || report.OldestPendingSeconds != 0 {
			t.Errorf("got %+v, %v", report, err)
		}
		w.holds(good, 2, 3)
		w.holds(bad, 2, 3)
	})
}

// names reports whether a call touches an item of that org's own.
func names(call *intercept.Call, o org) bool {
	keys := slices.Clone(call.Keys)
	for _, w := range call.Writes {
		keys = append(keys, w.Key)
	}
	return slices.ContainsFunc(keys, func(key table.Key) bool { return strings.Contains(key.PK, "#"+o.name) })
}

func TestAFloodStallsNoOtherOrg(t *testing.T) {
	const flooded = 250
	var items []table.Item
	var flood, good org
	at(t, tabletest.NewMemory(), 0, func(w world) {
		flood, good = w.org("flood"), w.org("good")
		w.leave(flood, 1, flooded)
		// This is more than one turn's work too.
		w.leave(good, 1, 140)
		items = w.table.Dump()
	})
	for name, delay := range map[string]time.Duration{"slow": 500 * time.Millisecond, "hanging": time.Hour} {
		t.Run(name, func(t *testing.T) {
			at(t, copyOf(items), 0, func(w world) {
				model := awsmodel.New(w.table, awsmodel.Signature, 1)
				report, err := w.with(func(ctx context.Context, call *intercept.Call) error {
					if names(call, flood) && !table.Sleep(ctx, delay) {
						return ctx.Err()
					}
					return model.Hook(ctx, call)
				}).sweep()
				if n := len(w.chain(good)); n != 3*140 || len(w.chain(flood)) == 3*flooded {
					t.Errorf("the other org has %d records, and the flood %d", n, len(w.chain(flood)))
				}
				// A backlog is only an age to report. An org that gets nowhere is an error, and is named.
				stuck := delay == time.Hour
				if stuck != (err != nil) ||
					stuck && (!strings.Contains(err.Error(), "org flood:") || report.OldestPendingSeconds == 0) {
					t.Errorf("got %+v, %v", report, err)
				}
			})
		})
	}
}

func TestAnUnreadableShardStallsNoOtherWork(t *testing.T) {
	items, _, good := busyOrgs(t)
	at(t, copyOf(items), 0, func(w world) {
		failed := false
		_, err := w.with(func(ctx context.Context, call *intercept.Call) error {
			if call.Query.PK == "INBOX#0" && call.Query.Prefix == "" && !failed {
				failed = true
				return table.ErrBusy
			}
			return call.Do(ctx)
		}).sweep()
		w.holds(good, 2, 3)
		if err != nil || !failed {
			t.Errorf("got %v", err)
		}
	})
}
