package sweep_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/functions/table/intercept"
	"github.com/countersign/countersign/functions/table/tabletest"
	"github.com/countersign/countersign/shared/verify"
)

// wantBundle requires that a job's bundle fails by that rule or, with none, that it shows its host enrolled.
func (w world) wantBundle(o org, job int, rule verify.Rule) {
	w.Helper()
	answer := w.call(o.admin, http.MethodGet, "jobs/"+jobID(job)+"/bundle?trust=true", nil)
	verdict, err := verify.Stream(answer.Body, verify.Options{Keys: must(ring.Set(w.Context())), Org: o.name})
	if rule == "" && (err != nil || verdict.Enrolled != 1) || !strings.Contains(fmt.Sprint(err), string(rule)) {
		w.Errorf("the bundle of job %d gives %d and %v, want an enrolment and the rule %q", job, answer.Code, err, rule)
	}
}

// Without its enrolment, a gate would count a reusable invite's host whether or not its fleet is named.
func TestABundleEnrolsAHostThatTheReleaseLetIn(t *testing.T) {
	at(t, tabletest.NewMemory(), 0, func(w world) {
		o := w.releasedOrg(2)
		w.firstRequest(o)
		w.sealAsReleased(o.release.enrol(o.org, o.invite), 10)
		w.wantBundle(o.org, 10, "")

		w.finishMigration()
		w.sealAsReleased(o.release.enrol(o.org, o.invite), 11)
		w.wantBundle(o.org, 11, verify.RuleNotEnrolled)
	})
}

func TestABundleCoversAKeyThatTheReleaseGaveDuringTheMigration(t *testing.T) {
	at(t, tabletest.NewMemory(), 0, func(w world) {
		o := w.releasedOrg(2)
		w.firstRequest(o)
		w.sealAsReleased(o.release.rekey(o.org), 10)
		w.wantBundle(o.org, 10, "")
		w.finishMigration()
		w.links(o.org)
		w.wantBundle(o.org, 10, "")
	})
}

// A host's own revocation replaces an earlier one of its invite, so the migrated one must not come after it unawares.
func TestTheMigrationLiftsNoDoubtThatIsCastBesideIt(t *testing.T) {
	at(t, tabletest.NewMemory(), 0, func(w world) {
		o := w.releasedOrg(2)
		var raced atomic.Bool
		w.with(func(ctx context.Context, call *intercept.Call) error {
			linksHost := slices.ContainsFunc(call.Writes, func(write table.Write) bool { return write.SK == "DAEMON#"+o.revoked.host.ID })
			if linksHost && !raced.Swap(true) {
				w.succeeds(o.admin, http.MethodDelete, "invites/"+o.invite.ID+"?from_seq=1", nil)
			}
			return call.Do(ctx)
		}).firstRequest(o)
		w.finishMigration()
		w.wantBundle(o.org, 2, verify.RuleRevoked)
	})
}

func TestAMigratedLinkThatIsSetAsideLocksNobodyOut(t *testing.T) {
	at(t, tabletest.NewMemory(), 0, func(w world) {
		o := w.releasedOrg(2)
		var damaged atomic.Bool
		w.with(func(ctx context.Context, call *intercept.Call) error {
			for i, write := range call.Writes {
				if write.Tag == "pending" && strings.Contains(string(write.Data), o.runners[0].host.ID) && !damaged.Swap(true) {
					call.Writes[i].Data = append(write.Data, '!')
				}
			}
			return call.Do(ctx)
		}).firstRequest(o)
		time.Sleep(time.Minute)
		w.finishMigration()
		if status := w.attest(o.runners[0], 10); status != http.StatusServiceUnavailable {
			t.Errorf("the record of a host with no enrolment got %d", status)
		}
		if status := w.attest(w.enrol(o.org, w.reusableInvite(o.org)), 11); status != http.StatusCreated {
			t.Errorf("a new host's record got %d", status)
		}
		if got := summary(w.links(o.org)); strings.Contains(got, "migration.end") {
			t.Errorf("the migration ended without a link: %s", got)
		}
	})
}
