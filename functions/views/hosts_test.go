package views_test

import (
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/ledger/ledgertest"
	"github.com/countersign/countersign/functions/signer"
	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/functions/table/tabletest"
	"github.com/countersign/countersign/functions/tenant"
	"github.com/countersign/countersign/functions/views"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/record/recordtest"
	"github.com/countersign/countersign/shared/wire"
)

// A fleet is the org "acme", and a count of what has been read from its table.
type fleet struct {
	*testing.T
	chains       *ledger.Ledger
	tenants      *tenant.Store
	views        *views.Store
	plain        table.Table
	made         int
	calls, items int
}

func newFleet(t *testing.T) *fleet {
	f, plain := &fleet{T: t}, tabletest.NewMemory()
	f.chains = ledgertest.New(plain, signer.Ring{Signer: signer.Local([32]byte{1})})
	f.plain = plain
	counted := countedReads{plain, f}
	f.tenants, f.views = tenant.New(counted, f.chains), views.New(counted, f.chains)
	_, err := f.tenants.CreateOrg(t.Context(), "acme")
	f.check(err)
	return f
}

type countedReads struct {
	table.Table
	*fleet
}

func (c countedReads) Get(ctx context.Context, keys ...table.Key) (map[table.Key]table.Item, error) {
	c.calls, c.items = c.calls+1, c.items+len(keys)
	return c.Table.Get(ctx, keys...)
}

func (c countedReads) Range(ctx context.Context, q table.Query) ([]table.Item, error) {
	items, err := c.Table.Range(ctx, q)
	c.calls, c.items = c.calls+1, c.items+len(items)
	return items, err
}

func (f *fleet) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// sweep is not counted, since its views read side by side.
func (f *fleet) sweep() { f.check(views.New(f.plain, f.chains).Follow(f.Context(), []string{"acme"})) }

func (f *fleet) enrol(terms wire.InviteRequest) wire.Daemon {
	f.made++
	return f.enrolKey(recordtest.Key(fmt.Sprint(f.made)), terms)
}

func (f *fleet) enrolKey(key ed25519.PrivateKey, terms wire.InviteRequest) wire.Daemon {
	invite, err := f.tenants.CreateInvite(f.Context(), "acme", terms)
	f.check(err)
	encode := base64.StdEncoding.EncodeToString
	host, err := f.tenants.Enrol(f.Context(), wire.EnrolRequest{
		Invite: invite.Secret, PublicKey: encode(key.Public().(ed25519.PublicKey)),
		Proof: encode(ed25519.Sign(key, wire.EnrolMessage(invite.Secret))),
	})
	f.check(err)
	return host
}

// report seals a check that is written "HOW REPO INTEGRITY [AUDIT_SEQ]". HOW is "anchor", or who observed a job.
func (f *fleet) report(host wire.Daemon, check string) {
	f.made++
	words, auditSeq := strings.Fields(check), int64(f.made)
	if len(words) > 3 {
		_, err := fmt.Sscan(words[3], &auditSeq)
		f.check(err)
	}
	job := recordtest.Job("acme", fmt.Sprint("job-", f.made))
	job.Subject.Repo = record.Known("github.com/acme/" + words[1])
	job.Execution.Identity = record.Identity{DaemonID: record.Known(host.ID)}
	job.Execution.ObservedBy = record.Known(words[0])
	job.Execution.Host = record.Host{
		Integrity: record.Known(words[2]), AuditSeq: record.Known(auditSeq), AuditHead: record.Known("sha256:" + strings.Repeat("a", 64)),
	}
	signed, err := record.Attest(job, recordtest.Key("host"))
	if words[0] == "anchor" {
		signed, err = record.AttestAnchor("acme", job.Execution.Identity, job.Execution.Host, recordtest.Key("host"))
	}
	f.check(err)
	attestation, err := record.ParseAttestation(signed)
	f.check(err)
	f.check(f.chains.Append(f.Context(), "acme", ledger.Execution(attestation))[0].Err)
}

// failing reads the failing hosts' ids in pages of two.
func (f *fleet) failing(now time.Time) (ids []string) {
	for after := new(""); after != nil; {
		page, _, err := f.views.FailingHosts(f.Context(), "acme", now, *after, 2)
		f.check(err)
		for _, host := range page.Items {
			ids = append(ids, host.ID)
		}
		after = page.Next
	}
	return ids
}

func TestAFailureStandsUntilTheSameFilesPass(t *testing.T) {
	for checks, standing := range map[string]int{
		"run shop failed, run shop ok":                          0,
		"run shop failed, hook shop ok":                         1,
		"hook shop failed, hook shop ok":                        0,
		"run shop failed, run shop unconfigured":                0,
		"run shop warn":                                         1,
		"run shop failed, run vault ok":                         1,
		"run shop failed, anchor - ok":                          1,
		"run shop failed, attest shop ok":                       1,
		"run shop failed, run shop unknown":                     1,
		"run shop failed, run shop failed":                      1,
		"run shop failed, run shop ok, run shop failed":         1,
		"run shop failed, run vault failed":                     2,
		"run shop failed, run vault failed, run shop ok":        1,
		"run shop failed, attest shop failed, attest shop ok":   1,
		"attest shop failed, attest shop ok":                    0,
		"attest shop failed, run shop ok":                       0,
		"anchor - failed":                                       1,
		"anchor - failed, anchor - ok":                          0,
		"anchor - failed, attest shop ok":                       0,
		"run shop failed 9, run shop ok 8":                      1,
		"run shop failed 9, run shop failed 5, run shop ok 7":   1,
		"run shop failed 9, run shop failed 12, run shop ok 10": 1,
	} {
		// The last record is read from the tail, over the swept ones, and then swept itself.
		t.Run(checks, func(t *testing.T) {
			f := newFleet(t)
			host := f.enrol(wire.InviteRequest{})
			for check := range strings.SplitSeq(checks, ",") {
				f.sweep()
				f.report(host, check)
			}
			for range 2 {
				histories, _, err := f.views.HostHistories(t.Context(), "acme", []string{host.ID})
				f.check(err)
				if got, listed := histories[0].Failures, f.failing(time.Now()); len(got) != standing || len(listed) != min(standing, 1) {
					t.Errorf("the failures are %v and the failing hosts %v, want %d failures", got, listed, standing)
				}
				f.sweep()
			}
		})
	}
}

func TestFailuresThatDontFitNeverClear(t *testing.T) {
	f := newFleet(t)
	host := f.enrol(wire.InviteRequest{})
	for _, integrity := range []string{"failed", "ok"} {
		for repo := range 33 {
			f.report(host, fmt.Sprintf("run r%d %s", repo, integrity))
		}
	}
	if len(f.failing(time.Now())) != 1 {
		t.Error("the host is not failing")
	}
}

func TestOnlyHostsThatMaySignNeedAttention(t *testing.T) {
	f := newFleet(t)
	runner := f.enrol(wire.InviteRequest{Ephemeral: true, ExpiresIn: 3600})
	hosts := []wire.Daemon{runner}
	for range 6 {
		hosts = append(hosts, f.enrol(wire.InviteRequest{}))
	}
	for _, host := range hosts {
		f.report(host, "run shop failed")
	}
	f.sweep()
	f.report(hosts[1], "run shop ok")
	_, err := f.tenants.RevokeDaemon(t.Context(), "acme", hosts[2].ID, nil)
	f.check(err)
	_, err = f.tenants.RevokeInvite(t.Context(), "acme", hosts[3].InviteID, nil)
	f.check(err)
	lasting := []string{hosts[4].ID, hosts[5].ID, hosts[6].ID}
	for range 2 {
		if got := f.failing(time.Now()); !slices.Equal(got, append([]string{runner.ID}, lasting...)) {
			t.Errorf("failing now: %v, want the runner and %v", got, lasting)
		}
		if got := f.failing(runner.ExpiresAt); !slices.Equal(got, lasting) {
			t.Errorf("failing once the runner has expired: %v, want %v", got, lasting)
		}
		f.sweep()
	}
}

func TestARevocationCountsTheRecordsThatItPutsInDoubt(t *testing.T) {
	f := newFleet(t)
	other := f.enrol(wire.InviteRequest{})
	var host wire.Daemon
	var invites []string
	var seqs []int64
	for i := range 140 { // 100 under one invite and 40 under the next, in two full blocks and a part of one
		if i%100 == 0 {
			f.sweep()
			host = f.enrolKey(recordtest.Key("moves"), wire.InviteRequest{})
			invites = append(invites, host.InviteID)
			f.report(other, "run shop ok")
		}
		f.report(host, []string{"run shop ok", "anchor - ok"}[i%2])
		seq, err := f.chains.Length(t.Context(), "acme")
		f.check(err)
		seqs = append(seqs, seq)
	}
	revoke := func(invite string, extent wire.Revocation, want map[string]int64) {
		t.Helper()
		var err error
		if invite == "" {
			_, err = f.tenants.RevokeDaemon(t.Context(), "acme", host.ID, &extent)
		} else {
			_, err = f.tenants.RevokeInvite(t.Context(), "acme", invite, &extent)
		}
		f.check(err)
		for range 2 {
			histories, _, err := f.views.HostHistories(t.Context(), "acme", []string{host.ID, other.ID})
			f.check(err)
			got := map[string]int64{}
			for _, doubt := range histories[0].Doubts {
				got[doubt.InviteID] = doubt.Records
			}
			if !maps.Equal(got, want) || histories[1].Doubts != nil {
				t.Errorf("after revoking %q with %+v: %v in doubt, want %v; the other host has %v", invite, extent, got, want, histories[1].Doubts)
			}
			f.sweep()
		}
	}
	revoke(invites[0], wire.Revocation{}, map[string]int64{invites[0]: 100})
	revoke(invites[1], wire.Revocation{FromSeq: seqs[130]}, map[string]int64{invites[0]: 100, invites[1]: 10})
	for _, i := range []int{0, 1, 63, 64, 100, 127, 128, 139} {
		revoke("", wire.Revocation{FromSeq: seqs[i]}, map[string]int64{"": int64(140 - i)})
	}
	revoke(invites[0], wire.Revocation{FromSeq: seqs[90]}, map[string]int64{"": 1, invites[0]: 10})
	revoke("", wire.Revocation{Retired: true}, nil)
	revoke(invites[0], wire.Revocation{FromSeq: seqs[50]}, map[string]int64{invites[0]: 50})
}

func TestAPageOfHostsCostsTheSameInALargerOrg(t *testing.T) {
	cost := func(hosts int) [2]int {
		f := newFleet(t)
		for range hosts {
			f.report(f.enrol(wire.InviteRequest{}), "run shop failed")
			f.report(f.enrol(wire.InviteRequest{Ephemeral: true, ExpiresIn: 3600}), "run shop failed")
		}
		f.sweep()
		later := time.Now().Add(48 * time.Hour)
		f.tenants.Now = func() time.Time { return later }
		f.calls, f.items = 0, 0
		page, err := f.tenants.CurrentDaemons(t.Context(), "acme", "dmn_0", 5)
		f.check(err)
		var ids []string
		for _, host := range page.Items {
			ids = append(ids, host.ID)
		}
		histories, _, err := f.views.HostHistories(t.Context(), "acme", ids)
		f.check(err)
		failing, _, err := f.views.FailingHosts(t.Context(), "acme", later, "", 5)
		f.check(err)
		if len(histories) != 5 || histories[4].Jobs != 1 || len(failing.Items) != 5 {
			t.Fatalf("the pages are not full: %v, %v", histories, failing)
		}
		return [2]int{f.calls, f.items}
	}
	if small, large := cost(8), cost(80); small != large {
		t.Errorf("calls and items: %v in the small org, and %v in the large", small, large)
	}
}
