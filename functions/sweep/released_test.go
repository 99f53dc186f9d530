package sweep_test

import (
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/ledger/ledgertest"
	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/functions/table/intercept"
	"github.com/countersign/countersign/functions/table/tabletest"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

var base64Of = base64.StdEncoding.EncodeToString

// asReleased makes its changes in scratch, and stores them in w as the last release would have: with
// plain tags, no links, and none of the members that came with links. localstack/test/released has its real bytes.
func (w world) asReleased(scratch *tabletest.Memory) world {
	return world{w.T, scratch, func(ctx context.Context, call *intercept.Call) error {
		if err := call.Do(ctx); err != nil {
			return err
		}
		for _, write := range call.Writes {
			if write.Op == table.Check || !strings.HasPrefix(write.PK, "ORG#") && !strings.HasPrefix(write.PK, "SECRET#") {
				continue
			}
			if write.Op == table.Put {
				var members map[string]any
				must(0, json.Unmarshal(write.Data, &members))
				maps.DeleteFunc(members, func(name string, _ any) bool { return !slices.Contains(releasedMembers, name) })
				write.Data = must(json.Marshal(members))
			}
			write.Tag, write.If = strings.TrimPrefix(write.Tag, "linked:"), table.Condition{}
			must(0, w.table.Commit(ctx, write))
		}
		return nil
	}}
}

var releasedMembers = strings.Fields(`id org_id name scope created_at expires_at revoked_at first_token token_hash token_id
	mode fleet_id ephemeral used_by daemon_id daemon public_key earlier_keys enrolled_at invite_id secrets`)

func (w world) reusableInvite(o org) wire.Invite {
	return created[wire.Invite](w, o.admin, "invites", wire.InviteRequest{FleetID: "ci", Ephemeral: true, ExpiresIn: 30 * 24 * 3600})
}

// enrol returns o with another host.
func (w world) enrol(o org, invite wire.Invite) org {
	w.Helper()
	_, o.key, _ = ed25519.GenerateKey(nil)
	o.host = created[wire.Daemon](w, "", "daemons", wire.EnrolRequest{
		Invite: invite.Secret, PublicKey: base64Of(o.key[32:]), Proof: base64Of(ed25519.Sign(o.key, wire.EnrolMessage(invite.Secret))),
	})
	return o
}

func (w world) rekey(o org) org {
	w.Helper()
	old := o.key
	_, o.key, _ = ed25519.GenerateKey(nil)
	message := wire.HostKeyMessage(o.name, o.host.ID, base64Of(old[32:]), base64Of(o.key[32:]))
	request := wire.HostKeyRequest{
		PublicKey: base64Of(o.key[32:]), Proof: base64Of(ed25519.Sign(o.key, message)), OldProof: base64Of(ed25519.Sign(old, message)),
	}
	w.succeeds(o.host.Token, http.MethodPost, "host-key", must(json.Marshal(request)))
	return o
}

func (w world) succeeds(token, method, path string, body []byte) {
	w.Helper()
	if answer := w.call(token, method, path, body); answer.Code/100 != 2 {
		w.Fatalf("%s %s: %d %s", method, path, answer.Code, answer.Body)
	}
}

// sealAsReleased seals a host's job without asking whether the chain knows the host.
func (w world) sealAsReleased(o org, n int) {
	must(0, ledgertest.New(w.table, ring).Append(w.Context(), o.name, ledger.Execution(must(record.ParseAttestation(o.job(n)))))[0].Err)
}

// A releasedOrg has a host that replaced its key, a revoked one, and runners from a reusable invite. Each has a record.
type releasedOrg struct {
	org
	revoked org
	invite  wire.Invite
	runners []org
	// release makes further changes as the last release.
	release world
}

func (w world) releasedOrg(runners int) releasedOrg {
	release := w.asReleased(tabletest.NewMemory())
	o := releasedOrg{org: release.org("acme"), release: release}
	w.sealAsReleased(o.org, 1)
	o.org, o.invite = release.rekey(o.org), release.reusableInvite(o.org)
	o.revoked = release.enrol(o.org, o.invite)
	w.sealAsReleased(o.revoked, 2)
	release.succeeds(o.admin, http.MethodDelete, "daemons/"+o.revoked.host.ID, nil)
	for i := range runners {
		o.runners = append(o.runners, release.enrol(o.org, o.invite))
		w.sealAsReleased(o.runners[i], 100+i)
	}
	return o
}

// links verifies the chain, and returns its admin links in order.
func (w world) links(o org) (links []record.Admin) {
	w.Helper()
	for _, sealed := range ledgertest.Chain(w, w.table, ring, o.name) {
		var link record.Admin
		if json.Unmarshal(sealed.Body, &link) == nil && link.Ver == record.VerAdmin {
			links = append(links, link)
		}
	}
	slices.SortFunc(links, func(a, b record.Admin) int { return int(a.Seq - b.Seq) })
	return links
}

// summary lists the links' actions, with a star on those that are migrated, and counts each run of the same.
func summary(links []record.Admin) string {
	var words []string
	for len(links) > 0 {
		first, n := links[0], 1
		for n < len(links) && links[n].Action == first.Action && links[n].Migrated == first.Migrated {
			n++
		}
		word := first.Action
		if first.Migrated.Or(false) {
			word += "*"
		}
		if n > 1 {
			word += fmt.Sprint("×", n)
		}
		words, links = append(words, word), links[n:]
	}
	return strings.Join(words, " ")
}
