package verify

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/countersign/countersign/shared/record"
)

// A phase is how far a file has come in its org's migration to admin links.
type phase int

const (
	beforeLinks phase = iota
	migrating
	linked
)

// A roster follows a chain's hosts. Each CI job may be a new one, so it keeps some 50 bytes of a host and no pointer.
type roster struct {
	prints fingerprints
	// whole is set for a file that starts at seq 1.
	whole    bool
	firstSeq int64
	phase    phase

	numbers   map[fingerprint]uint32
	hosts     blocks[host]
	otherKeys map[hostKey]bool
	// moves are the later enrolments of each host that came back under another invite.
	moves map[uint32][]move
	// terms holds each distinct set of terms once.
	terms       []record.Terms
	termNumbers map[string]uint32
	// signers has a varint for each record: its host's number from 1, or 0. A later revocation can reach back to any.
	signers []byte

	waiting blocks[run]
	// refusal names the first record that no later link can enrol, and firstWaiting the first that one still may.
	refusal, firstWaiting *Failure

	hostRecords, enrolled int64
	admissions            admissions
	revocations           revocations
}

type host struct {
	key, invite fingerprint
	terms       uint32
	// run is the number, from 1, of its newest waiting run.
	run                uint32
	enrolled, migrated bool
}

type move struct {
	seq    int64
	invite fingerprint
}

type hostKey struct {
	host uint32
	key  fingerprint
}

// A run is records of one host, alike in key, fleet and mode, that wait for its migrated enrolment.
type run struct {
	hostKey
	terms          uint32
	first, records int64
}

func newRoster(firstSeq int64) *roster {
	return &roster{
		prints: newFingerprints(), whole: firstSeq == 1, firstSeq: firstSeq,
		numbers: map[fingerprint]uint32{}, otherKeys: map[hostKey]bool{}, moves: map[uint32][]move{}, termNumbers: map[string]uint32{},
	}
}

// add takes in the chain's next record.
func (ro *roster) add(r *checked) *Failure {
	if r.signer != nil {
		number := ro.number(r.signer.id)
		ro.signers = binary.AppendUvarint(ro.signers, uint64(number)+1)
		ro.addSigned(r, number)
		return ro.refused()
	}
	ro.signers = append(ro.signers, 0)
	if r.admin == nil || r.is(record.KeyRotated) {
		return nil
	}
	if failure := ro.advance(r); failure != nil {
		return failure
	}
	if subject, ok := r.linkedHost(); ok {
		ro.addHost(r, subject)
	}
	if id, ok := r.revokedInvite(); ok {
		ro.revocations.addInvite(ro.prints.of(id), id, r.admin)
	}
	return ro.refused()
}

// refused fails a record that is not enrolled, once the file should show every enrolment.
func (ro *roster) refused() *Failure {
	if ro.whole && ro.phase == linked {
		return ro.refusal
	}
	return nil
}

// advance applies the rules of the migration to an admin link.
func (ro *roster) advance(r *checked) *Failure {
	begins, ends, migrated := r.is(record.MigrationBegun), r.is(record.MigrationEnded), r.admin.Migrated.Or(false)
	outside := ro.phase == linked || ro.phase == beforeLinks && ro.whole
	switch {
	case begins && ro.phase != beforeLinks, !begins && outside && (ends || migrated):
		return r.fail(RuleMigration, "an org is migrated once, before any other admin link, and this link lies outside that; "+
			"a later migration could pass off any host as an old one")
	case begins:
		ro.phase = migrating
	case ends, ro.phase == beforeLinks && ro.whole:
		ro.phase = linked
		ro.settle()
	default:
		// A later part of a chain may have started inside the migration.
		ro.phase = max(ro.phase, migrating)
	}
	return nil
}

func (ro *roster) addSigned(r *checked, number uint32) {
	ro.hostRecords++
	h, key := ro.hosts.at(number), hostKey{number, ro.prints.of(r.signer.key)}
	why := noEnrolment
	if h.enrolled {
		why = r.outside(ro.terms[h.terms])
	}
	if why == "" && !ro.has(key) {
		why = otherKey
	}
	// A function of the last release may enrol a host, or change its key, until the migration ends.
	if ro.phase != linked && (why == noEnrolment || why == otherKey) {
		ro.wait(r, key)
		return
	}
	if why == "" {
		ro.enrolled++
	} else if ro.refusal == nil {
		ro.refusal = r.notEnrolled(why)
	}
}

func (ro *roster) wait(r *checked, key hostKey) {
	if ro.firstWaiting == nil {
		ro.firstWaiting = r.notEnrolled(noEnrolment)
	}
	h, claimed := ro.hosts.at(key.host), record.Terms{FleetID: r.signer.fleet, Mode: r.signer.mode}
	if h.run == 0 || ro.waiting.at(h.run-1).hostKey != key || !samePlace(ro.terms[ro.waiting.at(h.run-1).terms], claimed) {
		h.run = ro.waiting.push(run{hostKey: key, terms: ro.termsNumber(claimed), first: r.seq}) + 1
	}
	ro.waiting.at(h.run-1).records++
}

func samePlace(a, b record.Terms) bool { return a.FleetID == b.FleetID && a.Mode == b.Mode }

// settle holds the waiting records to the migrated enrolments.
func (ro *roster) settle() {
	for i := range ro.waiting.len {
		w := ro.waiting.at(i)
		h, claimed := ro.hosts.at(w.host), ro.terms[w.terms]
		why := ""
		switch {
		case !h.migrated:
			why = noEnrolment
		case !ro.has(w.hostKey):
			why = otherKey
		case !samePlace(claimed, ro.terms[h.terms]):
			why = otherFleet
		}
		if why == "" {
			ro.enrolled += w.records
		} else if ro.refusal == nil || w.first < ro.refusal.Seq {
			ro.refusal = (&checked{seq: w.first}).notEnrolled(why)
			if i == 0 { // of the others only the seq is kept
				ro.refusal.RecordID, ro.refusal.Line = ro.firstWaiting.RecordID, ro.firstWaiting.Line
			}
		}
	}
	ro.waiting = blocks[run]{}
}

func (ro *roster) addHost(r *checked, subject record.Enrolment) {
	number := ro.number(subject.DaemonID)
	h := ro.hosts.at(number)
	for _, public := range keysOf(subject) {
		key := ro.prints.of(public)
		h.key = cmp.Or(h.key, key)
		if key != h.key {
			ro.otherKeys[hostKey{number, key}] = true
		}
	}
	var invite fingerprint
	if id, ok := subject.InviteID.Get(); ok {
		invite = ro.prints.of(id)
	}
	if !h.enrolled && (r.is(record.HostEnrolled) || h.invite == fingerprint{}) {
		h.invite = invite
	}
	if r.is(record.HostRevoked) {
		ro.revocations.addHost(number, subject.DaemonID, r.admin)
	}
	if !r.is(record.HostEnrolled) {
		return
	}
	moved := invite != ro.inviteAt(number, r.seq)
	if moved {
		ro.moves[number] = append(ro.moves[number], move{r.seq, invite})
	}
	if moved || !h.enrolled {
		ro.admissions.add(r.admin)
	}
	if !h.enrolled {
		h.enrolled, h.terms = true, ro.termsNumber(subject.Terms)
	}
	h.migrated = h.migrated || r.admin.Migrated.Or(false)
}

// inviteAt returns the invite under which a host signed at seq.
func (ro *roster) inviteAt(number uint32, seq int64) fingerprint {
	moves := ro.moves[number]
	before, _ := slices.BinarySearchFunc(moves, seq, func(m move, seq int64) int { return cmp.Compare(m.seq, seq) })
	if before == 0 {
		return ro.hosts.at(number).invite
	}
	return moves[before-1].invite
}

func (ro *roster) has(k hostKey) bool { return ro.hosts.at(k.host).key == k.key || ro.otherKeys[k] }

func (ro *roster) number(id string) uint32 {
	name := ro.prints.of(id)
	number, seen := ro.numbers[name]
	if !seen {
		number = ro.hosts.push(host{})
		ro.numbers[name] = number
	}
	return number
}

func (ro *roster) termsNumber(t record.Terms) uint32 {
	name := fmt.Sprintf("%q %q %q %q", t.FleetID.String(), t.Mode.String(), t.Owner.String(), t.Repos.Or(nil))
	number, seen := ro.termNumbers[name]
	if !seen {
		number = uint32(len(ro.terms))
		ro.terms, ro.termNumbers[name] = append(ro.terms, t), number
	}
	return number
}

// conclude writes what the whole file shows of its hosts into v.
func (ro *roster) conclude(v *Verdict) {
	ro.settle()
	v.Hosts, v.Enrolled, v.NotEnrolled = int64(ro.hosts.len), ro.enrolled, ro.hostRecords-ro.enrolled
	v.Admissions, v.UnlistedHosts = ro.admissions.rows, ro.admissions.unlisted
	if ro.revocations.isEmpty() {
		return
	}
	for seq, rest := ro.firstSeq, ro.signers; len(rest) > 0; seq++ {
		n, size := binary.Uvarint(rest)
		rest = rest[size:]
		if n > 0 && ro.revocations.judge(seq, uint32(n-1), ro.inviteAt(uint32(n-1), seq)) {
			v.InDoubt++
		}
	}
	v.Doubts = ro.revocations.doubts()
	if !ro.whole {
		v.ReachingOut = ro.revocations.reachingOut(ro.firstSeq)
	}
}
