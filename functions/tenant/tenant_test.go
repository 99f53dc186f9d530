package tenant_test

import (
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/signer"
	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/functions/table/tabletest"
	"github.com/countersign/countersign/functions/tenant"
	"github.com/countersign/countersign/shared/wire"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func code(err error) wire.Code {
	if problem, ok := errors.AsType[*wire.Problem](err); ok {
		return problem.Code
	}
	if err != nil {
		return wire.Code(err.Error())
	}
	return ""
}

func refused(t *testing.T, want wire.Code) func(any, error) {
	return func(_ any, err error) {
		t.Helper()
		if code(err) != want {
			t.Errorf("got %v, want a refusal as %s", err, want)
		}
	}
}

func hostKey(n int) ed25519.PrivateKey { return ed25519.NewKeyFromSeed(fmt.Appendf(nil, "%032d", n)) }

func enrolment(invite wire.Invite, host int) wire.EnrolRequest {
	key, encode := hostKey(host), base64.StdEncoding.EncodeToString
	return wire.EnrolRequest{
		Invite: invite.Secret, PublicKey: encode(key.Public().(ed25519.PublicKey)),
		Proof: encode(ed25519.Sign(key, wire.EnrolMessage(invite.Secret))),
	}
}

// spy lets a test stand between the store and its table.
type spy struct {
	table.Table
	get    func(keys []table.Key, items map[table.Key]table.Item)
	commit func(apply func() error) error
}

func (s *spy) Get(ctx context.Context, keys ...table.Key) (map[table.Key]table.Item, error) {
	items, err := s.Table.Get(ctx, keys...)
	if s.get != nil {
		s.get(keys, items)
	}
	return items, err
}

func (s *spy) Commit(ctx context.Context, writes ...table.Write) error {
	apply := func() error { return s.Table.Commit(ctx, writes...) }
	if s.commit != nil {
		return s.commit(apply)
	}
	return apply()
}

type fixture struct {
	*tenant.Store
	spy   *spy
	admin wire.Token
}

func storeOver(t table.Table) *tenant.Store {
	return tenant.New(t, ledger.New(t, signer.Ring{Signer: signer.Local([32]byte{1})}, slog.New(slog.DiscardHandler)))
}

func setUp(t *testing.T) fixture {
	f := fixture{spy: &spy{Table: tabletest.NewMemory()}}
	f.Store = storeOver(f.spy)
	f.admin = must(f.CreateOrg(t.Context(), "acme"))
	return f
}

func (f fixture) invite(req wire.InviteRequest) wire.Invite {
	return must(f.CreateInvite(context.Background(), "acme", req))
}

func (f fixture) wait(d time.Duration) {
	then := f.Now().Add(d)
	f.Now = func() time.Time { return then }
}

// meet holds the next n commits until all have been planned.
func (f fixture) meet(n int) {
	var mu sync.Mutex
	all := make(chan struct{})
	f.spy.commit = func(apply func() error) error {
		mu.Lock()
		n--
		if n == 0 {
			close(all)
		}
		mu.Unlock()
		<-all
		return apply()
	}
}

func TestOrgNames(t *testing.T) {
	f, ctx := setUp(t), t.Context()
	if _, err := f.CreateOrg(ctx, "acme"); !errors.Is(err, tenant.ErrOrgExists) {
		t.Errorf("a taken name: %v", err)
	}
	for _, name := range []string{"", "unknown", "a/b", "a#b", "..", strings.Repeat("a", 129)} {
		if _, err := f.CreateOrg(ctx, name); err == nil {
			t.Errorf("created an org named %q", name)
		}
	}
	if _, err := f.CreateToken(ctx, "nobody", wire.TokenRequest{Scope: wire.ScopeRead}); !errors.Is(err, tenant.ErrNoOrg) {
		t.Errorf("a token for no org: %v", err)
	}
}

func TestAuthenticatingIsOneRead(t *testing.T) {
	f, ctx := setUp(t), t.Context()
	host := must(f.Enrol(ctx, enrolment(f.invite(wire.InviteRequest{Mode: "byoc"}), 1)))
	reads := 0
	f.spy.get = func(keys []table.Key, _ map[table.Key]table.Item) { reads += len(keys) }
	admin, grant := must(f.Authenticate(ctx, f.admin.Secret)), must(f.Authenticate(ctx, host.Token))
	host.Token = ""
	if reads != 2 || admin.Scope != wire.ScopeAdmin || grant.Scope != wire.ScopeAttest || !reflect.DeepEqual(grant.Daemon, host) {
		t.Errorf("%d reads gave %+v and %+v", reads, admin, grant)
	}
}

func TestAnOrgKeepsOneAdmin(t *testing.T) {
	f, ctx := setUp(t), t.Context()
	must(f.CreateToken(ctx, "acme", wire.TokenRequest{Scope: wire.ScopeRead}))
	refused(t, wire.CodeConflict)(f.RevokeToken(ctx, "acme", f.admin.ID))

	admins := []wire.Token{f.admin, must(f.CreateToken(ctx, "acme", wire.TokenRequest{Scope: wire.ScopeAdmin}))}
	f.meet(2)
	var wg sync.WaitGroup
	for _, admin := range admins {
		wg.Go(func() { _, _ = f.RevokeToken(ctx, "acme", admin.ID) })
	}
	wg.Wait()
	var got []wire.Code
	for _, admin := range admins {
		_, err := f.Authenticate(ctx, admin.Secret)
		got = append(got, code(err))
	}
	slices.Sort(got)
	if !slices.Equal(got, []wire.Code{"", wire.CodeRevoked}) {
		t.Errorf("after two admins revoked each other at once: %q", got)
	}
}

func TestRacingForAnInvite(t *testing.T) {
	for name, c := range map[string]struct {
		invite                wire.InviteRequest
		keys, winners, listed int
	}{
		"one-time":      {wire.InviteRequest{}, 8, 1, 1},
		"the same host": {wire.InviteRequest{}, 1, 8, 1},
		"ephemeral":     {wire.InviteRequest{Ephemeral: true, ExpiresIn: 60}, 8, 8, 8},
	} {
		t.Run(name, func(t *testing.T) {
			f, ctx := setUp(t), t.Context()
			invite := f.invite(c.invite)
			f.meet(8)
			var wg sync.WaitGroup
			tokens := make(chan string, 8)
			for i := range 8 {
				wg.Go(func() {
					if host, err := f.Enrol(ctx, enrolment(invite, i%c.keys)); err == nil {
						tokens <- host.Token
					} else {
						refused(t, wire.CodeBadInvite)(nil, err)
					}
				})
			}
			wg.Wait()
			close(tokens)
			if listed := len(must(f.Daemons(ctx, "acme", "", 100)).Items); len(tokens) != c.winners || listed != c.listed {
				t.Errorf("%d succeeded and %d are listed", len(tokens), listed)
			}
			for token := range tokens {
				must(f.Authenticate(ctx, token))
			}
		})
	}
}

func TestARetrySeesHalfOfItsDuplicate(t *testing.T) {
	for _, hidden := range []string{"KEY#", "DAEMON#"} {
		f, ctx := setUp(t), t.Context()
		req := enrolment(f.invite(wire.InviteRequest{}), 1)
		first := must(f.Enrol(ctx, req))
		f.spy.get = func(keys []table.Key, items map[table.Key]table.Item) {
			if strings.HasPrefix(keys[0].SK, hidden) {
				clear(items)
				f.spy.get = nil
			}
		}
		if again, err := f.Enrol(ctx, req); !reflect.DeepEqual(again, first) {
			t.Errorf("with %s not yet visible: %v", hidden, err)
		}
	}
}

func TestEnrolmentRefusals(t *testing.T) {
	f, ctx := setUp(t), t.Context()
	invite := f.invite(wire.InviteRequest{})
	stolen := enrolment(invite, 1)
	stolen.PublicKey = enrolment(invite, 2).PublicKey
	refused(t, wire.CodeBadSignature)(f.Enrol(ctx, stolen))
	stolen.PublicKey = base64.StdEncoding.EncodeToString(make([]byte, 32))
	refused(t, wire.CodeMalformed)(f.Enrol(ctx, stolen))
	refused(t, wire.CodeBadInvite)(f.Enrol(ctx, enrolment(wire.Invite{Secret: invite.Secret[:40]}, 1)))

	withdrawn := f.invite(wire.InviteRequest{})
	must(f.RevokeInvite(ctx, "acme", withdrawn.ID, nil))
	refused(t, wire.CodeBadInvite)(f.Enrol(ctx, enrolment(withdrawn, 1)))

	late := f.invite(wire.InviteRequest{})
	f.wait(tenant.DefaultInviteLife - time.Minute)
	host := must(f.Enrol(ctx, enrolment(invite, 1)))
	f.wait(time.Minute)
	refused(t, wire.CodeBadInvite)(f.Enrol(ctx, enrolment(late, 2)))
	if again, err := f.Enrol(ctx, enrolment(invite, 1)); !reflect.DeepEqual(again, host) {
		t.Errorf("a retry after the invite expired: %v", err)
	}
}

func TestAKnownKeyReturns(t *testing.T) {
	f, ctx := setUp(t), t.Context()
	first := must(f.Enrol(ctx, enrolment(f.invite(wire.InviteRequest{}), 1)))
	refused(t, wire.CodeConflict)(f.Enrol(ctx, enrolment(f.invite(wire.InviteRequest{Mode: "managed"}), 1)))

	invite := f.invite(wire.InviteRequest{})
	second := must(f.Enrol(ctx, enrolment(invite, 1)))
	if got := must(f.Authenticate(ctx, second.Token)).Daemon.ID; got != first.ID {
		t.Errorf("the key is now %s, not %s", got, first.ID)
	}
	refused(t, wire.CodeUnauthenticated)(f.Authenticate(ctx, first.Token))

	must(f.RevokeDaemon(ctx, "acme", first.ID, nil))
	refused(t, wire.CodeRevoked)(f.Authenticate(ctx, second.Token))
	refused(t, wire.CodeRevoked)(f.Enrol(ctx, enrolment(invite, 1)))
	unspent := f.invite(wire.InviteRequest{})
	refused(t, wire.CodeRevoked)(f.Enrol(ctx, enrolment(unspent, 1)))
	must(f.Enrol(ctx, enrolment(unspent, 2)))
}

func TestEphemeralHostsLastADay(t *testing.T) {
	f, ctx := setUp(t), t.Context()
	invite := f.invite(wire.InviteRequest{Ephemeral: true, ExpiresIn: 36 * 3600})
	host := must(f.Enrol(ctx, enrolment(invite, 1)))
	f.wait(23 * time.Hour)
	must(f.Authenticate(ctx, host.Token))
	f.wait(time.Hour)
	refused(t, wire.CodeExpired)(f.Authenticate(ctx, host.Token))

	must(f.Authenticate(ctx, must(f.Enrol(ctx, enrolment(invite, 1))).Token))
	f.wait(24 * time.Hour)
	refused(t, wire.CodeBadInvite)(f.Enrol(ctx, enrolment(invite, 1)))
}

func TestListsPage(t *testing.T) {
	f, ctx := setUp(t), t.Context()
	want := []string{f.admin.ID}
	for range 5 {
		want = append(want, must(f.CreateToken(ctx, "acme", wire.TokenRequest{Scope: wire.ScopeRead})).ID)
	}
	for limit := 1; limit <= 7; limit++ {
		var got []string
		for after := new(""); after != nil; {
			page := must(f.Tokens(ctx, "acme", *after, limit))
			for _, token := range page.Items {
				got = append(got, token.ID)
			}
			after = page.Next
		}
		if !slices.Equal(got, want) {
			t.Errorf("limit %d: got %v, want %v", limit, got, want)
		}
	}
}

// Every commit of an org's life fails once in each way. Those that were lost
// then land after all, at the very end.
func TestEveryCommitFails(t *testing.T) {
	timeout := errors.New("timed out")
	for name, c := range map[string]struct {
		applied bool
		err     error
	}{
		"busy": {false, table.ErrBusy}, "lost": {false, timeout},
		"applied": {true, timeout}, "applied and resent": {true, table.ErrCondition},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, faulty := t.Context(), &spy{Table: tabletest.NewMemory()}
			var late []func() error
			step := func() *tenant.Store {
				faulty.commit = func(apply func() error) error {
					faulty.commit = nil
					late = append(late, apply)
					if c.applied {
						must(0, apply())
					}
					return c.err
				}
				return storeOver(faulty)
			}
			first := must(step().CreateOrg(ctx, "acme"))
			second := must(step().CreateToken(ctx, "acme", wire.TokenRequest{Scope: wire.ScopeAdmin}))
			invite := must(step().CreateInvite(ctx, "acme", wire.InviteRequest{}))
			host := must(step().Enrol(ctx, enrolment(invite, 1)))
			must(storeOver(faulty).Authenticate(ctx, host.Token))
			must(step().RevokeInvite(ctx, "acme", invite.ID, nil))
			must(step().RevokeDaemon(ctx, "acme", host.ID, nil))
			must(step().RevokeToken(ctx, "acme", first.ID))
			for i, apply := range late {
				if err := apply(); !errors.Is(err, table.ErrCondition) {
					t.Errorf("commit %d landed late: %v", i, err)
				}
			}
			s := storeOver(faulty)
			must(s.Authenticate(ctx, second.Secret))
			refused(t, wire.CodeRevoked)(s.Authenticate(ctx, first.Secret))
			refused(t, wire.CodeRevoked)(s.Authenticate(ctx, host.Token))
			tokens, daemons := must(s.Tokens(ctx, "acme", "", 9)).Items, must(s.Daemons(ctx, "acme", "", 9)).Items
			if len(late) != 7 || len(tokens) != 2 || len(daemons) != 1 {
				t.Errorf("%d faults left %d tokens and %d daemons", len(late), len(tokens), len(daemons))
			}
		})
	}
}
