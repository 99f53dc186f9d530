package tenant_test

import (
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"sync"
	"testing"

	"github.com/countersign/countersign/functions/tenant"
	"github.com/countersign/countersign/shared/wire"
)

var b64 = base64.StdEncoding.EncodeToString

func public(n int) string { return b64(hostKey(n)[32:]) }

func replacement(id string, from, to int) wire.HostKeyRequest {
	message := wire.HostKeyMessage("acme", id, public(from), public(to))
	return wire.HostKeyRequest{
		PublicKey: public(to), Proof: b64(ed25519.Sign(hostKey(to), message)), OldProof: b64(ed25519.Sign(hostKey(from), message)),
	}
}

func (f fixture) host(t *testing.T, key int) wire.Daemon {
	return must(f.Enrol(t.Context(), enrolment(f.invite(wire.InviteRequest{}), key)))
}

func TestReplacingAKeyTakesBothKeys(t *testing.T) {
	f, ctx := setUp(t), t.Context()
	host, other := f.host(t, 1), f.host(t, 9)
	replace := func(req wire.HostKeyRequest) (any, error) { return f.ReplaceKey(ctx, "acme", host.ID, req) }

	good := replacement(host.ID, 1, 2)
	for _, req := range []wire.HostKeyRequest{
		{PublicKey: good.PublicKey, Proof: good.Proof, OldProof: good.Proof},
		{PublicKey: good.PublicKey, Proof: good.OldProof, OldProof: good.OldProof},
		{PublicKey: public(3), Proof: replacement(host.ID, 1, 3).Proof, OldProof: good.OldProof},
		replacement(other.ID, 1, 2),
	} {
		refused(t, wire.CodeBadSignature)(replace(req))
	}
	refused(t, wire.CodeMalformed)(replace(wire.HostKeyRequest{}))
	refused(t, wire.CodeConflict)(replace(replacement(host.ID, 1, 1)))
	refused(t, wire.CodeConflict)(replace(replacement(host.ID, 1, 9)))

	must(replace(good))
	refused(t, wire.CodeConflict)(replace(replacement(host.ID, 2, 1)))
	refused(t, wire.CodeBadSignature)(replace(replacement(host.ID, 1, 3)))
	refused(t, wire.CodeRevoked)(f.Enrol(ctx, enrolment(f.invite(wire.InviteRequest{}), 1)))
	if again := f.host(t, 2); again.ID != host.ID {
		t.Errorf("the new key enrols as %s, not %s", again.ID, host.ID)
	}

	must(replace(replacement(host.ID, 2, 3)))
	refused(t, wire.CodeBadSignature)(replace(good))
	must(f.RevokeDaemon(ctx, "acme", host.ID, nil))
	refused(t, wire.CodeRevoked)(replace(replacement(host.ID, 3, 4)))
}

func TestAKeyIsReplacedOnceWhateverIsLost(t *testing.T) {
	for _, applied := range []bool{false, true} {
		f, ctx := setUp(t), t.Context()
		host := f.host(t, 1)
		f.spy.commit = func(apply func() error) error {
			f.spy.commit = nil
			if applied {
				must(0, apply())
			}
			return errors.New("the connection broke")
		}
		for range 2 {
			d := must(f.ReplaceKey(ctx, "acme", host.ID, replacement(host.ID, 1, 2)))
			if d.PublicKey != public(2) || len(d.EarlierKeys) != 1 || d.EarlierKeys[0].PublicKey != public(1) {
				t.Errorf("applied %t: %+v", applied, d)
			}
		}
		if grant := must(f.Authenticate(ctx, host.Token)); grant.Daemon.PublicKey != public(2) {
			t.Errorf("applied %t: the token attests under %s", applied, grant.Daemon.PublicKey)
		}
	}
}

func TestOneOfTwoReplacementsWins(t *testing.T) {
	f := setUp(t)
	host := f.host(t, 1)
	f.meet(2)
	var group sync.WaitGroup
	var errs [2]error
	for i := range errs {
		group.Go(func() { _, errs[i] = f.ReplaceKey(t.Context(), "acme", host.ID, replacement(host.ID, 1, 2+i)) })
	}
	group.Wait()
	if code(errs[0])+code(errs[1]) != wire.CodeBadSignature {
		t.Errorf("want one success and one refusal, got %v", errs)
	}
}

func TestReplacementsAreLimited(t *testing.T) {
	f := setUp(t)
	host := f.host(t, 0)
	for n := range tenant.MaxEarlierKeys {
		must(f.ReplaceKey(t.Context(), "acme", host.ID, replacement(host.ID, n, n+1)))
	}
	refused(t, wire.CodeConflict)(f.ReplaceKey(t.Context(), "acme", host.ID, replacement(host.ID, tenant.MaxEarlierKeys, -1)))
}
