package verify_test

import (
	"crypto/ed25519"
	"encoding/base64"
	"fmt"

	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/proof"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/record/recordtest"
	"github.com/countersign/countersign/shared/verify"
)

// An org is a chain in the making. Each method returns a longer copy, so that many files can share a start.
type org struct {
	chain recordtest.Chain
	lines history
}

func newOrg() org { return org{chain: recordtest.Chain{Key: planeKey}} }

func (o org) seal(draft canon.Object) org {
	line := text(o.chain.Seal(draft))
	o.lines = append(o.lines[:len(o.lines):len(o.lines)], line)
	return o
}

func (o org) under(key string) org {
	o.chain.Key = recordtest.Key(key)
	return o
}

func (o org) unsigned() org {
	o.chain.Key = nil
	return o
}

func (o org) file() string { return file(o.lines...) }

// bundle is under a checkpoint by the org's present key.
func (o org) bundle(seqs ...int64) string {
	return o.lines.bundle(func(b *proof.Bundle) { b.Checkpoint = o.checkpoint() }, seqs...)
}

func (o org) checkpoint() string { return o.lines.checkpoint("countersign/acme", o.chain.Key) }

func hostKey(name string) string { return recordtest.Public(recordtest.Key(name)).Base64() }

// signed seals a host's record under the key of that name. It has only the members that the rules read, and any given.
func (o org) signed(ver, host, key, execution, rest string) org {
	doc := parse(fmt.Sprintf(`{"ver":%q,"record_id":"ver_j%d","org_id":"acme",`+
		`"execution":{"daemon_id":%q,"daemon_pubkey":%q,"mode":"byoc"%s}%s}`, ver, o.chain.Seq+1, host, hostKey(key), execution, rest))
	sig := ed25519.Sign(recordtest.Key(key), []byte(record.ExecHash(doc)))
	return o.seal(with(doc, record.ExecSignatureMember, record.NewSignature(hostKey(key), sig)))
}

func (o org) job(host string) org        { return o.jobBy(host, host) }
func (o org) jobBy(host, key string) org { return o.signed(record.VerExecution, host, key, "", "") }
func (o org) jobWith(host, members string) org {
	return o.signed(record.VerExecution, host, host, members, "")
}

func (o org) jobIn(host, repo string) org {
	return o.signed(record.VerExecution, host, host, "", fmt.Sprintf(`,"subject":{"repo":%q}`, repo))
}

func (o org) link(action, members string) org {
	return o.seal(parse(fmt.Sprintf(`{"ver":%q,"record_id":"adm_%d","org_id":"acme","action":%q,"by":{"kind":"operator"}%s}`,
		record.VerAdmin, o.chain.Seq+1, action, members)))
}

func (o org) planeAlone(ver string) org {
	return o.seal(parse(fmt.Sprintf(`{"ver":%q,"record_id":"r_%d","org_id":"acme"}`, ver, o.chain.Seq+1)))
}

func hostMember(id, key, members string) string {
	return fmt.Sprintf(`,"host":{"daemon_id":%q,"public_key":%q,"mode":"byoc"%s}`, id, hostKey(key), members)
}

// Members of a link.
const (
	migrated = `,"migrated":true`
	all      = `,"revocation":{}`
	retired  = `,"revocation":{"retired":true}`
)

func fromSeq(seq int) string { return fmt.Sprintf(`,"revocation":{"from_seq":%d}`, seq) }

func (o org) enrol(host, invite string) org {
	return o.enrolWith(host, fmt.Sprintf(`,"invite_id":%q`, invite))
}

func (o org) enrolWith(host, members string) org {
	return o.link(record.HostEnrolled, hostMember(host, host, members))
}

func (o org) migrate(host, members string) org {
	return o.link(record.HostEnrolled, hostMember(host, host, members)+migrated)
}

func (o org) rekey(host, key string) org {
	return o.link(record.HostRekeyed, hostMember(host, key, ""))
}

func (o org) revoke(host, extent string) org {
	return o.link(record.HostRevoked, hostMember(host, host, "")+extent)
}

func (o org) revokeInvite(id, extent string) org {
	return o.link(record.InviteRevoked, fmt.Sprintf(`,"invite":{"id":%q}`, id)+extent)
}

func (o org) begin() org { return o.link(record.MigrationBegun, "") }
func (o org) end() org   { return o.link(record.MigrationEnded, "") }

func public(name string) keyset.Key { return recordtest.Public(recordtest.Key(name)) }

func statement(old, next, by string) keyset.Rotation {
	r := keyset.Rotation{Old: public(old).X(), New: public(next).X(), SignedAt: "2027-01-02T09:00:00Z"}
	r.Signature = base64.StdEncoding.EncodeToString(ed25519.Sign(recordtest.Key(by), r.Message()))
	return r
}

func (o org) state(r keyset.Rotation) org {
	return o.link(record.KeyRotated,
		fmt.Sprintf(`,"signing_key":{"old":%q,"new":%q,"signed_at":%q,"sig":%q}`, r.Old, r.New, r.SignedAt, r.Signature))
}

func (o org) rotate(old, next string) org { return o.under(next).state(statement(old, next, old)) }

func fails(name string, rule verify.Rule, file string) vector {
	return vector{Name: name, Expect: string(rule), File: file}
}

func holds(name, file string, hosts, enrolled, notEnrolled, inDoubt int64) vector {
	return vector{Name: name, Expect: "ok", File: file, Counts: &counts{hosts, enrolled, notEnrolled, inDoubt, 0}}
}

func (v vector) after(seq int64) vector {
	v.After = seq
	return v
}

func (v vector) trusting(keys ...keyset.Key) vector {
	v.Keys = keys
	return v
}

func (v vector) against(checkpoint string) vector {
	v.Checkpoint = checkpoint
	return v
}
