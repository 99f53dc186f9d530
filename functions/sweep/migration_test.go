package sweep_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/functions/table/intercept"
	"github.com/countersign/countersign/functions/table/tabletest"
	"github.com/countersign/countersign/functions/tenant"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/verify"
)

// firstRequest begins the migration.
func (w world) firstRequest(o releasedOrg) {
	w.Helper()
	w.succeeds(o.admin, http.MethodGet, "whoami", nil)
}

// finishMigration sweeps now, and again when the migration may end. A sweep that failed shows in the links.
func (w world) finishMigration() {
	_, _ = w.sweep()
	time.Sleep(tenant.DefaultMigrationTime)
	_, _ = w.sweep()
}

func (w world) wantLinks(o org, want string) []record.Admin {
	w.Helper()
	links := w.links(o)
	if got := summary(links); got != want {
		w.Fatalf("the links are\n%s, want\n%s", got, want)
	}
	return links
}

func migrated(runners int) string {
	return fmt.Sprintf("migration.begin token.create* invite.create*×2 host.enrol*×2 host.revoke* "+
		"host.enrol*×%d webhook.create* migration.end", runners)
}

func TestMigrationTellsWhatTheOrgHad(t *testing.T) {
	at(t, tabletest.NewMemory(), 0, func(w world) {
		o := w.releasedOrg(2)
		time.Sleep(time.Minute)
		w.firstRequest(o)
		w.wantLinks(o.org, strings.TrimSuffix(migrated(2), " migration.end"))
		w.finishMigration()
		links := w.wantLinks(o.org, migrated(2))
		first := links[4].Host.Or(record.Enrolment{})
		if len(first.EarlierKeys.Or(nil)) != 1 || links[4].At.Or("") != o.host.EnrolledAt.Format(time.RFC3339) {
			t.Errorf("the first host's enrolment is %+v", links[4])
		}
		if links[6].Doubts(2) {
			t.Error("a host that the release revoked is not retired")
		}

		w.enrol(o.org, o.invite)
		w.enrol(o.org, w.reusableInvite(o.org))
		links = w.wantLinks(o.org, migrated(2)+" host.enrol invite.create host.enrol")
		for i, want := range map[int]bool{7: true, 11: true, 13: false} {
			if links[i].Host.Or(record.Enrolment{}).OlderInvite.Or(false) != want {
				t.Errorf("older_invite of link %d is not %t", i, want)
			}
		}
	})
}

func TestANewOrgHasNoMigration(t *testing.T) {
	at(t, tabletest.NewMemory(), 0, func(w world) {
		o := w.org("acme")
		w.finishMigration()
		w.wantLinks(o, "token.create invite.create host.enrol webhook.create")
	})
}

// A crash is a failed commit after which every call fails too.
func TestMigrationSurvivesACrashAtEachWrite(t *testing.T) {
	for _, applied := range []bool{false, true} {
		for n, crashed := int64(1), true; crashed; n++ {
			at(t, tabletest.NewMemory(), 0, func(w world) {
				o := w.releasedOrg(2)
				var commits atomic.Int64
				dying := w.with(func(ctx context.Context, call *intercept.Call) error {
					if call.Op == intercept.Commit && commits.Add(1) == n && applied {
						return errors.Join(call.Do(ctx), errors.New("crashed"))
					}
					if commits.Load() >= n {
						return errors.New("crashed")
					}
					return call.Do(ctx)
				})
				dying.call(o.admin, http.MethodGet, "whoami", nil)
				dying.finishMigration()
				crashed = commits.Load() >= n
				w.links(o.org) // it verifies wherever it stopped

				w.firstRequest(o)
				w.finishMigration()
				w.wantLinks(o.org, migrated(2))
			})
		}
	}
}

func TestRunnersAtOnceAddEachLinkOnce(t *testing.T) {
	at(t, tabletest.NewMemory(), 0, func(w world) {
		o := w.releasedOrg(60)
		slow := w.with(func(ctx context.Context, call *intercept.Call) error {
			time.Sleep(5 * time.Millisecond)
			return call.Do(ctx)
		})
		var runners sync.WaitGroup
		for i := range 3 {
			runners.Go(func() {
				if status := slow.attest(o.runners[i], 10+i); status/100 != 2 {
					t.Errorf("a host's record got %d", status)
				}
				slow.finishMigration()
			})
		}
		runners.Wait()
		w.finishMigration()
		w.wantLinks(o.org, migrated(60))
	})
}

func TestMigrationStopsNobodyWhileTheKeyIsDown(t *testing.T) {
	at(t, tabletest.NewMemory(), 0, func(w world) {
		o, down := w.releasedOrg(2), w.with(signerDown)
		stolen := o.runners[0]
		if status := down.attest(stolen, 10); status != http.StatusAccepted {
			t.Errorf("a host's record got %d", status)
		}
		down.succeeds(o.admin, http.MethodDelete, "daemons/"+stolen.host.ID, nil)
		if status := down.attest(stolen, 11); status != http.StatusUnauthorized {
			t.Errorf("the revoked host's record got %d", status)
		}
		down.finishMigration()

		w.rekey(o.runners[1]) // it must not pass the links that wait
		w.finishMigration()
		links := w.wantLinks(o.org, "migration.begin host.enrol* invite.create* host.revoke host.enrol* host.rekey "+
			"token.create* invite.create* host.enrol*×2 host.revoke* webhook.create* migration.end")
		if !links[3].Doubts(1) {
			t.Error("the revocation puts nothing in doubt")
		}
	})
}

func TestAClockThatIsBehindCannotPassTheMigrationsBeginning(t *testing.T) {
	tbl := tabletest.NewMemory()
	var o releasedOrg
	at(t, tbl, 0, func(w world) {
		o = w.releasedOrg(2)
		w.with(signerDown).firstRequest(o)
	})
	at(t, tbl, -time.Second, func(w world) {
		w.succeeds(o.admin, http.MethodDelete, "daemons/"+o.host.ID, nil)
		w.wantLinks(o.org, "migration.begin host.enrol* invite.create* host.revoke")
	})
}

func TestTheReleaseServesBesideTheMigration(t *testing.T) {
	at(t, tabletest.NewMemory(), 0, func(w world) {
		o := w.releasedOrg(2)
		w.firstRequest(o)
		w.sealAsReleased(o.release.enrol(o.org, o.invite), 10)
		w.finishMigration()
		during := strings.Replace(migrated(2), "migration.end", "host.enrol* migration.end", 1)
		w.wantLinks(o.org, during)

		late, rekeyed := o.release.enrol(o.org, o.invite), o.release.rekey(o.org)
		for i, host := range []org{late, rekeyed} {
			if status := w.attest(host, 11+i); status != http.StatusCreated {
				t.Errorf("a host's record got %d", status)
			}
		}
		w.wantLinks(o.org, during+" host.enrol×2")
	})
}

func TestAnInvitesRevocationReachesHostsThatAreNotMigratedYet(t *testing.T) {
	at(t, tabletest.NewMemory(), 0, func(w world) {
		o := w.releasedOrg(2)
		w.with(signerDown).succeeds(o.admin, http.MethodDelete, "invites/"+o.invite.ID+"?from_seq=1", nil)
		if status := w.attest(o.runners[0], 10); status != http.StatusUnauthorized {
			t.Errorf("a record of the invite's host got %d", status)
		}
		for _, job := range []int{2, 100} { // the first is of the host that the release revoked
			bundle := w.call(o.admin, http.MethodGet, "jobs/"+jobID(job)+"/bundle", nil).Body
			_, err := verify.Stream(bundle, verify.Options{Keys: must(ring.Set(w.Context())), Org: o.name})
			if !strings.Contains(fmt.Sprint(err), "host-revoked") {
				t.Errorf("the bundle of job %d gives %v", job, err)
			}
		}
	})
}

func TestALargeMigrationSpreadsOverSweeps(t *testing.T) {
	at(t, tabletest.NewMemory(), 0, func(w world) {
		const runners = 150
		o := w.releasedOrg(runners)
		slow := w.with(func(ctx context.Context, call *intercept.Call) error {
			if !table.Sleep(ctx, 500*time.Millisecond) {
				return ctx.Err()
			}
			return call.Do(ctx)
		})
		w.with(signerDown).firstRequest(o)
		must(slow.sweep())
		if done := len(w.links(o.org)); done >= runners {
			t.Errorf("one slow sweep made %d links", done)
		}
		w.finishMigration()
		w.wantLinks(o.org, migrated(runners))
	})
}
