package tenant_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/signer"
	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/functions/table/intercept"
	"github.com/countersign/countersign/functions/table/tabletest"
	"github.com/countersign/countersign/functions/tenant"
	"github.com/countersign/countersign/functions/tenant/vault"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// A deed is an action that is ready to be tried, and how to tell whether it has taken effect.
type deed struct {
	do   func(*tenant.Store) error
	done func() bool
}

func only[T any](_ T, err error) error { return err }

func deedOf(p *plane, action string) deed {
	ctx, s := p.Context(), p.store()
	invite, spare := p.invited(wire.InviteRequest{}), p.invited(wire.InviteRequest{})
	host, token := p.enrolled(invite, 1), must(s.CreateToken(ctx, "acme", wire.TokenRequest{Scope: wire.ScopeRead}))
	trust := wire.TrustRequest{Repo: "acme/app", RepoID: 1}
	rule, hookKey := must(s.CreateTrust(ctx, "acme", "", "github.com", trust)), vault.Local([vault.KeySize]byte{})
	hook := must(s.WebhookSecrets(hookKey).Rotate(ctx, "acme"))
	anySecret := func(test func([]byte) bool) bool {
		found, _ := s.WebhookSecrets(hookKey).Any(ctx, "acme", test)
		return found
	}
	trust.RepoID++
	ended := func(secret string) func() bool {
		return func() bool { return only(s.Authenticate(ctx, secret)) != nil }
	}
	return map[string]deed{
		record.TokenCreated: {
			func(s *tenant.Store) error {
				return only(s.CreateToken(ctx, "acme", wire.TokenRequest{Scope: wire.ScopeRead}))
			},
			func() bool { return len(must(s.Tokens(ctx, "acme", "", 9)).Items) == 3 },
		},
		record.InviteCreated: {
			func(s *tenant.Store) error { return only(s.CreateInvite(ctx, "acme", wire.InviteRequest{})) },
			func() bool { return len(must(s.Invites(ctx, "acme", "", 9)).Items) == 3 },
		},
		record.HostEnrolled: {
			func(s *tenant.Store) error { return only(s.Enrol(ctx, enrolment(spare, 2))) },
			func() bool { return len(must(s.CurrentDaemons(ctx, "acme", "", 9)).Items) == 2 },
		},
		record.HostRekeyed: {
			func(s *tenant.Store) error {
				return only(s.ReplaceKey(ctx, "acme", host.ID, replacement(host.ID, 1, 2)))
			},
			func() bool { return must(s.Authenticate(ctx, host.Token)).Daemon.PublicKey == public(2) },
		},
		record.TrustCreated: {
			func(s *tenant.Store) error { return only(s.CreateTrust(ctx, "acme", "", "github.com", trust)) },
			func() bool { return len(must(s.TrustRules(ctx, "acme", "", 9)).Items) == 2 },
		},
		record.TrustRevoked: {
			func(s *tenant.Store) error { return only(s.RevokeTrust(ctx, "acme", rule.ID)) },
			func() bool { return !must(s.TrustRules(ctx, "acme", "", 9)).Items[0].RevokedAt.IsZero() },
		},
		record.WebhookCreated: {
			func(s *tenant.Store) error { return only(s.WebhookSecrets(hookKey).Rotate(ctx, "acme")) },
			func() bool { return anySecret(func(secret []byte) bool { return string(secret) != hook.Secret }) },
		},
		record.WebhookRevoked: {
			func(s *tenant.Store) error { return only(s.WebhookSecrets(hookKey).Revoke(ctx, "acme")) },
			func() bool { return !anySecret(func([]byte) bool { return true }) },
		},
		record.TokenRevoked:  {func(s *tenant.Store) error { return only(s.RevokeToken(ctx, "acme", token.ID)) }, ended(token.Secret)},
		record.InviteRevoked: {func(s *tenant.Store) error { return only(s.RevokeInvite(ctx, "acme", invite.ID, nil)) }, ended(host.Token)},
		record.HostRevoked:   {func(s *tenant.Store) error { return only(s.RevokeDaemon(ctx, "acme", host.ID, nil)) }, ended(host.Token)},
	}[action]
}

var deeds = []string{
	record.TokenCreated, record.InviteCreated, record.HostEnrolled, record.HostRekeyed, record.TrustCreated, record.WebhookCreated,
	record.TokenRevoked, record.InviteRevoked, record.HostRevoked, record.TrustRevoked, record.WebhookRevoked,
}

// together tries an action through hook, and requires that it has one link if it took effect, and otherwise none.
func (p *plane) together(action string, hook intercept.Hook) (done bool, took time.Duration, err error) {
	d := deedOf(p, action)
	before, start := len(p.links(action)), time.Now()
	err = d.do(p.store(hook))
	done, took = d.done(), time.Since(start)
	if added := len(p.links(action)) - before; added > 1 || done != (added == 1) || err == nil && !done {
		p.Errorf("%s: done is %v, with %d links and the error %v", action, done, added, err)
	}
	return done, took, err
}

// Each call of each action fails, lost or applied, and either alone or with all after it, as when the function dies.
func TestAnActionAndItsLinkGoTogether(t *testing.T) {
	for _, action := range deeds {
		for mode := range 4 {
			applied, dies := mode&1 != 0, mode&2 != 0
			for at, reached := int64(1), true; reached; at++ {
				onPlane(t, func(p *plane, _ context.Context) {
					var calls atomic.Int64
					_, _, _ = p.together(action, func(ctx context.Context, call *intercept.Call) error {
						if call.Op != intercept.Commit && call.Op != intercept.Sign && calls.Load() < at {
							return call.Do(ctx)
						}
						switch n := calls.Add(1); {
						case n < at || n > at && !dies:
							return call.Do(ctx)
						case n == at && applied:
							_ = call.Do(ctx)
						}
						return errInjected
					})
					reached = calls.Load() >= at
				})
			}
		}
	}
}

func TestOnlyARevocationDoesWithoutTheKey(t *testing.T) {
	for _, action := range deeds {
		for _, hook := range []intercept.Hook{kmsDown, kmsHangs} {
			onPlane(t, func(p *plane, _ context.Context) {
				done, took, err := p.together(action, hook)
				if strings.HasSuffix(action, ".revoke") {
					if err != nil || took > 2*time.Second {
						t.Errorf("%s took %v: %v", action, took, err)
					}
				} else if done || !errors.Is(err, ledger.ErrCannotSign) || took > 4*time.Second {
					t.Errorf("%s took %v, and done is %v: %v", action, took, done, err)
				}
			})
		}
	}
}

func TestAFleetEnrolsBesideBusyWriters(t *testing.T) {
	onPlane(t, func(p *plane, ctx context.Context) {
		var mu sync.Mutex
		random := rand.New(rand.NewPCG(1, 0))
		slow := func(ctx context.Context, call *intercept.Call) error {
			mu.Lock()
			pause := time.Duration(1+random.IntN(25)) * time.Millisecond
			mu.Unlock()
			time.Sleep(pause)
			return call.Do(ctx)
		}
		invite := p.invited(reusable)
		busy := p.enrolled(invite, 1000)
		var wg sync.WaitGroup
		for writer := range 8 {
			wg.Go(func() {
				for i := range 8 {
					must(0, p.attest(busy.Token, 1000, fmt.Sprint("busy", writer, "-", i), slow).Err)
				}
			})
		}
		for key := range 100 {
			wg.Go(func() {
				host := must(p.store(slow).Enrol(ctx, enrolment(invite, key)))
				must(0, p.attest(host.Token, key, fmt.Sprint("first", key), slow).Err)
			})
		}
		wg.Wait()
		if links, length := len(p.links(record.HostEnrolled)), must(p.chains().Length(ctx, "acme")); links != 101 || length != 2+101+164 {
			t.Errorf("%d enrolments, in a chain of %d", links, length)
		}
	})
}

func TestNoRecordPassesItsEnrolmentOrKeyChange(t *testing.T) {
	onPlane(t, func(p *plane, ctx context.Context) {
		host := must(p.store(queuedOnly).Enrol(ctx, enrolment(p.invited(wire.InviteRequest{}), 1)))
		// This sealer read the enrolment's shard of the inbox just before the link got there.
		var blinded atomic.Bool
		blind := func(ctx context.Context, call *intercept.Call) error {
			err := call.Do(ctx)
			for key := range call.Found {
				if len(call.Keys) > 3 && strings.HasPrefix(key.PK, "CLAIM#acme#adm_") && call.Keys[0].PK == "HEAD#acme" &&
					call.Keys[1].PK != "LEASE#acme" && !blinded.Swap(true) {
					delete(call.Found, key)
				}
			}
			return err
		}
		first := p.attest(host.Token, 1, "first", blind)
		must(p.store(queuedOnly).ReplaceKey(ctx, "acme", host.ID, replacement(host.ID, 1, 2)))
		second := p.attest(host.Token, 2, "second")
		if !blinded.Load() || first.Sealed.Seq != p.links(record.HostEnrolled)[0].Seq+1 || second.Sealed.Seq != first.Sealed.Seq+2 {
			t.Errorf("the jobs are at seq %d and %d", first.Sealed.Seq, second.Sealed.Seq)
		}
		p.doubted("", "first", "second")
	})
}

func TestAnEnrolmentThatWasSetAsideHoldsBackOnlyItsHost(t *testing.T) {
	onPlane(t, func(p *plane, ctx context.Context) {
		invite := p.invited(wire.InviteRequest{})
		host := must(p.store(queuedOnly).Enrol(ctx, enrolment(invite, 1)))
		must(0, p.attest(host.Token, 1, "job", kmsDown).Err)
		p.damage("adm_")
		if err := p.attest(host.Token, 1, "job").Err; !errors.Is(err, ledger.ErrNotEnrolled) || len(p.links(record.HostEnrolled)) != 0 {
			t.Fatalf("with no enrolment in the chain: %v", err)
		}
		p.enrolled(invite, 1)
		must(0, p.attest(host.Token, 1, "job").Err)
		p.doubted("", "job")
	})
}

func TestAnUnsignedPlaneKeepsLinks(t *testing.T) {
	onPlane(t, func(p *plane, ctx context.Context) {
		p.table, p.ring = tabletest.NewMemory(), signer.Ring{}
		must(p.store().CreateOrg(ctx, "acme"))
		host := p.enrolled(p.invited(wire.InviteRequest{}), 1)
		must(0, p.attest(host.Token, 1, "job").Err)
		revoked := must(p.store().RevokeDaemon(ctx, "acme", host.ID, nil))
		if revoked.Revocation.Unsealed || len(p.links(record.HostRevoked)) != 1 {
			t.Errorf("got %+v", revoked.Revocation)
		}
	})
}

func TestLinksNameWhoActedAndHoldNoSecret(t *testing.T) {
	onPlane(t, func(p *plane, ctx context.Context) {
		// An older token's grant has no name.
		s := p.store().As(tenant.Grant{Scope: wire.ScopeAdmin, TokenID: p.admin.ID}.Actor())
		invite := must(s.CreateInvite(ctx, "acme", wire.InviteRequest{}))
		named := enrolment(invite, 1)
		named.Name = "runner " + strings.ToUpper(invite.Secret)
		refused(t, wire.CodeMalformed)(s.Enrol(ctx, named))
		refused(t, wire.CodeMalformed)(s.CreateToken(ctx, "acme", wire.TokenRequest{Scope: wire.ScopeRead, Name: "for " + p.admin.Secret}))
		refused(t, wire.CodeMalformed)(s.CreateInvite(ctx, "acme", wire.InviteRequest{FleetID: p.admin.Secret}))
		refused(t, wire.CodeMalformed)(s.CreateInvite(ctx, "acme", wire.InviteRequest{Owner: invite.Secret}))

		host := p.enrolled(invite, 1)
		p.enrolled(invite, 1)
		links := p.links(record.HostEnrolled)
		enrolled := links[0].Host.Or(record.Enrolment{})
		by := enrolled.InvitedBy.Or(record.Actor{})
		if len(links) != 1 || !record.Is(by.Name, "first admin token") || enrolled.OlderInvite.Or(false) {
			t.Errorf("got %+v", links)
		}

		// A name that was stored before such names were refused must not block a revocation.
		key := table.Key{PK: "ORG#acme", SK: "DAEMON#" + host.ID}
		item := must(p.table.Get(ctx, key))[key]
		item.Data = fmt.Appendf(nil, `{"name":"was %s",%s`, invite.Secret, item.Data[1:])
		must(0, p.table.Commit(ctx, table.Write{Item: item}))
		must(s.RevokeDaemon(ctx, "acme", host.ID, nil))
		if name := p.links(record.HostRevoked)[0].Host.Or(record.Enrolment{}).Name; !record.Is(name, "was [REDACTED]") {
			t.Errorf("the link names the host %s", name)
		}
	})
}
