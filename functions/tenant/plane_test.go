package tenant_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/ledger/ledgertest"
	"github.com/countersign/countersign/functions/signer"
	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/functions/table/intercept"
	"github.com/countersign/countersign/functions/table/tabletest"
	"github.com/countersign/countersign/functions/tenant"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/record/recordtest"
	"github.com/countersign/countersign/shared/verify"
	"github.com/countersign/countersign/shared/wire"
)

var (
	errInjected = errors.New("injected failure")
	reusable    = wire.InviteRequest{Ephemeral: true, ExpiresIn: 300 * 24 * 3600}
	retired     = &wire.Revocation{Retired: true}
)

// A plane is a table and a key with the org "acme", in virtual time.
type plane struct {
	*testing.T
	table table.Table
	ring  signer.Ring
	admin wire.Token
}

func onPlane(t *testing.T, test func(p *plane, ctx context.Context)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		p := &plane{T: t, table: tabletest.NewMemory(), ring: signer.Ring{Signer: signer.Local([32]byte{1})}}
		p.admin = must(p.store().CreateOrg(t.Context(), "acme"))
		test(p, t.Context())
	})
}

// instance shares no memory with any other, as a new Lambda environment doesn't.
func (p *plane) instance(hooks ...intercept.Hook) (*tenant.Store, *ledger.Ledger) {
	tbl, ring := p.table, p.ring
	for _, hook := range hooks {
		tbl, ring = intercept.Table(tbl, hook), intercept.Ring(ring, hook)
	}
	chains := ledgertest.New(tbl, ring)
	return tenant.New(tbl, chains), chains
}

func (p *plane) store(hooks ...intercept.Hook) *tenant.Store {
	s, _ := p.instance(hooks...)
	return s
}

func (p *plane) chains(hooks ...intercept.Hook) *ledger.Ledger {
	_, l := p.instance(hooks...)
	return l
}

func (p *plane) invited(req wire.InviteRequest) wire.Invite {
	return must(p.store().CreateInvite(p.Context(), "acme", req))
}

func (p *plane) enrolled(invite wire.Invite, key int) wire.Daemon {
	return must(p.store().Enrol(p.Context(), enrolment(invite, key)))
}

// attest does what the API does with a job of the host that has that token and key.
func (p *plane) attest(token string, key int, job string, hooks ...intercept.Hook) ledger.Result {
	s, l := p.instance(hooks...)
	grant, err := s.Authenticate(p.Context(), token)
	if err != nil {
		return ledger.Result{Err: err}
	}
	r := recordtest.Job("acme", job)
	r.Execution.Identity = record.Identity{DaemonID: record.Known(grant.Daemon.ID)}
	entry := ledger.Execution(must(record.ParseAttestation(must(record.Attest(r, hostKey(key))))))
	return l.Append(p.Context(), "acme", entry.Needing(grant.Link))[0]
}

// links seals what waits, verifies the whole chain, and returns its admin links of one action.
func (p *plane) links(action string) (links []record.Admin) {
	p.Helper()
	must(p.chains().Sweep(p.Context()))
	records := slices.Collect(maps.Values(ledgertest.Chain(p, p.table, p.ring, "acme")))
	slices.SortFunc(records, func(a, b ledger.Sealed) int { return int(a.Seq - b.Seq) })
	for _, r := range records {
		var link record.Admin
		if json.Unmarshal(r.Body, &link) == nil && link.Action == action {
			links = append(links, link)
		}
	}
	return links
}

// proven fetches and verifies a job's bundle, and returns how many records it has and whether the job is in doubt.
func (p *plane) proven(job string, trust bool, hooks ...intercept.Hook) (records int, inDoubt bool, err error) {
	found := must(p.chains().Record(p.Context(), "acme", record.ExecutionID(job)))
	b, err := p.chains(hooks...).Bundle(p.Context(), "acme", job, *found.Sealed, trust)
	if err != nil {
		return 0, false, err
	}
	_, err = verify.Bundle(must(json.Marshal(b)), verify.Options{Keys: must(p.ring.Set(p.Context())), Org: "acme"})
	if failure, ok := errors.AsType[*verify.Failure](err); ok && failure.Rule == verify.RuleRevoked {
		return len(b.Records), true, nil
	}
	return len(b.Records), false, err
}

// doubted requires that just these of the jobs are in doubt, by both kinds of bundle.
func (p *plane) doubted(want string, jobs ...string) {
	p.Helper()
	for _, trust := range []bool{false, true} {
		var got []string
		for _, job := range jobs {
			records, inDoubt, err := p.proven(job, trust)
			if err != nil || !trust && !inDoubt && records != 1 {
				p.Fatalf("the bundle of %s has %d records: %v", job, records, err)
			}
			if inDoubt {
				got = append(got, job)
			}
		}
		if strings.Join(got, " ") != want {
			p.Errorf("with trust=%v, %q are in doubt, want %q", trust, got, want)
		}
	}
}

func kmsDown(ctx context.Context, call *intercept.Call) error {
	if call.Op == intercept.Sign {
		return errInjected
	}
	return call.Do(ctx)
}

func kmsHangs(ctx context.Context, call *intercept.Call) error {
	if call.Op == intercept.Sign {
		<-ctx.Done()
		return ctx.Err()
	}
	return call.Do(ctx)
}

// counting counts ranges, and the items got and written but for records, of which a proof needs more in a longer chain.
func counting(n *atomic.Int64) intercept.Hook {
	return func(ctx context.Context, call *intercept.Call) error {
		if call.Op == intercept.Range || call.Op == intercept.Commit || call.Op == intercept.Get && !strings.HasPrefix(call.Keys[0].PK, "REC#") {
			n.Add(int64(max(len(call.Keys)+len(call.Writes), 1)))
		}
		return call.Do(ctx)
	}
}

// queuedOnly makes an instance lose the race for the head and never get the lease, so that its link stays in the inbox.
func queuedOnly(ctx context.Context, call *intercept.Call) error {
	if slices.ContainsFunc(call.Writes, func(w table.Write) bool { return w.PK == "HEAD#acme" || w.PK == "LEASE#acme" }) {
		return table.ErrBusy
	}
	return call.Do(ctx)
}

// damage spoils the drafts that wait in the inbox under that kind of id, and has a sweep set them aside.
func (p *plane) damage(prefix string) {
	for shard := range 8 {
		for _, pointer := range must(p.table.Range(p.Context(), table.Query{PK: fmt.Sprint("INBOX#", shard), Limit: 100})) {
			if id := pointer.SK[strings.LastIndex(pointer.SK, "#")+1:]; strings.HasPrefix(id, prefix) {
				key := table.Key{PK: "CLAIM#acme#" + id, SK: "-"}
				claim := must(p.table.Get(p.Context(), key))[key]
				claim.Data = append(claim.Data, '!')
				must(0, p.table.Commit(p.Context(), table.Write{Item: claim}))
			}
		}
	}
	time.Sleep(time.Minute)
	must(p.chains().Sweep(p.Context()))
}
