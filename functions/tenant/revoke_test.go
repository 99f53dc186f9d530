package tenant_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/functions/table/intercept"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

func TestALaterRevocationReplacesTheExtent(t *testing.T) {
	for _, kind := range []wire.InviteRequest{{}, reusable} {
		onPlane(t, func(p *plane, ctx context.Context) {
			s, invite := p.store(), p.invited(kind)
			host := p.enrolled(invite, 1)
			p.attest(host.Token, 1, "early")
			late := &wire.Revocation{FromSeq: p.attest(host.Token, 1, "late").Sealed.Seq}
			all := &wire.Revocation{}
			for i, step := range []struct {
				ofInvite      bool
				extent, holds *wire.Revocation
				doubted       string
				links         int64
			}{
				{true, retired, retired, "", 1},
				{true, nil, all, "early late", 1},
				{true, late, late, "late", 1},
				{true, late, late, "late", 0},
				{false, retired, retired, "", 1},
				{false, retired, retired, "", 0},
				{true, &wire.Revocation{FromSeq: 1}, &wire.Revocation{FromSeq: 1}, "early late", 1},
				{false, retired, retired, "", 1},
				{false, nil, all, "early late", 1},
				{true, retired, all, "early late", 1},
				{false, late, late, "late", 1},
			} {
				before := must(p.chains().Length(ctx, "acme"))
				if step.ofInvite {
					must(s.RevokeInvite(ctx, "acme", invite.ID, step.extent))
				} else {
					must(s.RevokeDaemon(ctx, "acme", host.ID, step.extent))
				}
				p.doubted(step.doubted, "early", "late")
				listed, links := must(s.CurrentDaemons(ctx, "acme", "", 9)).Items, must(p.chains().Length(ctx, "acme"))-before
				if len(listed) != 1 || *listed[0].Revocation != *step.holds || listed[0].RevokedAt.IsZero() || links != step.links {
					t.Errorf("step %d added %d links, and the list has %+v", i, links, listed)
				}
				refused(t, wire.CodeRevoked)(s.Authenticate(ctx, host.Token))
				refused(t, wire.CodeRevoked)(s.Enrol(ctx, enrolment(invite, 1)))
				refused(t, wire.CodeRevoked)(s.ReplaceKey(ctx, "acme", host.ID, replacement(host.ID, 1, 2)))
			}
		})
	}
}

func TestARecordBelongsToTheInviteThatItWasSignedUnder(t *testing.T) {
	for _, kind := range []wire.InviteRequest{{}, reusable} {
		onPlane(t, func(p *plane, ctx context.Context) {
			s, first, second := p.store(), p.invited(kind), p.invited(kind)
			p.attest(p.enrolled(first, 1).Token, 1, "one")
			token := p.enrolled(second, 1).Token
			must(s.RevokeInvite(ctx, "acme", first.ID, &wire.Revocation{FromSeq: 1}))
			must(0, p.attest(token, 1, "two").Err)
			p.doubted("one", "one", "two")
			must(s.RevokeInvite(ctx, "acme", first.ID, retired))
			must(s.RevokeInvite(ctx, "acme", second.ID, &wire.Revocation{FromSeq: 1}))
			p.doubted("two", "one", "two")
			refused(t, wire.CodeRevoked)(s.Enrol(ctx, enrolment(p.invited(kind), 1)))
		})
	}
}

func TestAnInviteThatWasRevokedWithNoExtentIsRevokedAgain(t *testing.T) {
	onPlane(t, func(p *plane, ctx context.Context) {
		s, invite := p.store(), p.invited(reusable)
		host := p.enrolled(invite, 1)
		key := table.Key{PK: "ORG#acme", SK: "INVITE#" + invite.ID}
		item := must(p.table.Get(ctx, key))[key]
		item.Data = append([]byte(`{"revoked_at":"2000-01-01T00:00:00Z",`), item.Data[1:]...)
		must(0, p.table.Commit(ctx, table.Write{Item: item}))
		must(s.Authenticate(ctx, host.Token))
		must(s.RevokeInvite(ctx, "acme", invite.ID, nil))
		refused(t, wire.CodeRevoked)(s.Authenticate(ctx, host.Token))
	})
}

// Each bubble's clock starts at the same instant, so the second revocation is made an hour before the first.
func TestRevocationsAreSealedInOrderWhateverTheClocks(t *testing.T) {
	var shared *plane
	var invite wire.Invite
	var host wire.Daemon
	onPlane(t, func(p *plane, ctx context.Context) {
		shared, invite = p, p.invited(wire.InviteRequest{})
		host = p.enrolled(invite, 1)
		p.attest(host.Token, 1, "job")
		time.Sleep(time.Hour)
		must(p.store(kmsDown).RevokeDaemon(ctx, "acme", host.ID, retired))
	})
	onPlane(t, func(p *plane, ctx context.Context) {
		p.table = shared.table
		must(p.store().RevokeInvite(ctx, "acme", invite.ID, &wire.Revocation{FromSeq: 1}))
		p.doubted("job", "job")
	})
}

func TestNoBundleLacksARevocation(t *testing.T) {
	onPlane(t, func(p *plane, ctx context.Context) {
		host := p.enrolled(p.invited(wire.InviteRequest{}), 1)
		p.attest(host.Token, 1, "job")
		p.attest(p.enrolled(p.invited(wire.InviteRequest{}), 2).Token, 2, "other")
		p.doubted("", "job")
		if waiting := must(p.store(kmsDown).RevokeDaemon(ctx, "acme", host.ID, nil)); !waiting.Revocation.Unsealed {
			t.Error("the answer doesn't say that the link waits")
		}
		if _, _, err := p.proven("job", false, kmsDown); !errors.Is(err, ledger.ErrRevoking) {
			t.Errorf("while the link waits: %v", err)
		}
		p.damage("adm_")
		if _, _, err := p.proven("job", false); !errors.Is(err, ledger.ErrRevoking) {
			t.Errorf("with the link set aside: %v", err)
		}
		p.doubted("", "other")
		must(p.store().RevokeDaemon(ctx, "acme", host.ID, nil))
		p.doubted("job", "job", "other")
		if left := must(p.chains().Sweep(ctx)).SetAside; left != 0 {
			t.Errorf("the alarm still counts %d set aside", left)
		}
	})
}

// A revocation lands before each call that making a bundle takes. Either the bundle has it, or its checkpoint is older.
func TestARevocationRacesABundle(t *testing.T) {
	for at, reached := int64(1), true; reached; at++ {
		onPlane(t, func(p *plane, ctx context.Context) {
			host := p.enrolled(p.invited(wire.InviteRequest{}), 1)
			job := p.attest(host.Token, 1, "job").Sealed
			var calls atomic.Int64
			b := must(p.chains(func(ctx context.Context, call *intercept.Call) error {
				if calls.Add(1) == at {
					must(p.store().RevokeDaemon(ctx, "acme", host.ID, nil))
				}
				return call.Do(ctx)
			}).Bundle(ctx, "acme", "job", *job, false))
			reached = calls.Load() >= at
			if size := strings.Split(b.Checkpoint, "\n")[1]; (size == fmt.Sprint(job.Seq+1)) != (len(b.Records) == 2) {
				t.Errorf("at call %d: %d records under a checkpoint of %s", at, len(b.Records), size)
			}
		})
	}
}

func TestCostsDoNotGrowWithRunners(t *testing.T) {
	var costs [][3]int64
	for _, runners := range []int{2, 60} {
		onPlane(t, func(p *plane, ctx context.Context) {
			invite := p.invited(reusable)
			for key := range runners {
				p.attest(p.enrolled(invite, key).Token, key, fmt.Sprint("job", key))
			}
			time.Sleep(25 * time.Hour)
			p.enrolled(invite, 0)
			var listing, revoking, bundling atomic.Int64
			listed := must(p.store(counting(&listing)).CurrentDaemons(ctx, "acme", "", 10))
			must(p.store(counting(&revoking)).RevokeInvite(ctx, "acme", invite.ID, &wire.Revocation{FromSeq: 1}))
			records, inDoubt, err := p.proven("job1", true, counting(&bundling))
			if len(listed.Items) != 1 || listed.Next != nil || records != 3 || !inDoubt {
				t.Errorf("%d are listed, and the bundle has %d records: %v", len(listed.Items), records, err)
			}
			costs = append(costs, [3]int64{listing.Load(), revoking.Load(), bundling.Load()})
		})
	}
	if costs[0] != costs[1] {
		t.Errorf("listing, revoking and bundling cost %v", costs)
	}
}

func TestTheShortListTakesInOlderHosts(t *testing.T) {
	onPlane(t, func(p *plane, ctx context.Context) {
		invite := p.invited(reusable)
		runner, other := p.enrolled(invite, 1).ID, p.enrolled(invite, 2).ID
		want := []string{p.enrolled(p.invited(wire.InviteRequest{}), 3).ID, p.enrolled(p.invited(wire.InviteRequest{}), 4).ID, runner, other}
		for _, item := range must(p.table.Range(ctx, table.Query{PK: "ORG#acme", Prefix: "LIST", Limit: 9})) {
			must(0, p.table.Commit(ctx, table.Write{Op: table.Delete, Item: item}))
		}
		// More expired runners than one request reads, ahead of the others.
		key := table.Key{PK: "ORG#acme", SK: "DAEMON#" + runner}
		expired := bytes.ReplaceAll(must(p.table.Get(ctx, key))[key].Data, []byte(`"2000-`), []byte(`"1999-`))
		for i := range 10_001 {
			key.SK = fmt.Sprintf("DAEMON#dmn_0000%05d", i)
			must(0, p.table.Commit(ctx, table.Write{Item: table.Item{Key: key, Data: expired}}))
		}
		for limit := 1; limit <= 5; limit++ {
			var got []string
			for after := new(""); after != nil; {
				page := must(p.store().CurrentDaemons(ctx, "acme", *after, limit))
				for _, host := range page.Items {
					got = append(got, host.ID)
				}
				after = page.Next
				if after != nil && !record.ValidID(*after) {
					t.Fatalf("the API would refuse the cursor %q", *after)
				}
			}
			if !slices.Equal(got, want) {
				t.Errorf("limit %d: got %v, want %v", limit, got, want)
			}
		}
	})
}
