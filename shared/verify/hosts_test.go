package verify_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/verify"
)

func linkVectors() []vector {
	link := func(action, members string) string { return newOrg().link(action, members).file() }
	return []vector{
		holds("a link with members of a later version", link(record.TokenCreated, `,"token":{"id":"t","later":1},"later":[]`), 0, 0, 0, 0),
		fails("a link with an unknown action", verify.RuleVersion, link("host.suspend", hostMember("a", "a", ""))),
		fails("a link whose action is __proto__", verify.RuleVersion, link("__proto__", "")),
		fails("a link with no subject", verify.RuleFormat, link(record.HostEnrolled, "")),
		fails("a link with an unknown subject", verify.RuleFormat, link(record.InviteRevoked, `,"invite":"unknown"`+all)),
		fails("a link of a host with no id", verify.RuleFormat, link(record.HostRevoked, `,"host":{"public_key":"k"}`+all)),
		fails("a link of an invite with no id", verify.RuleFormat, link(record.InviteRevoked, `,"invite":{}`+all)),
		fails("a host's revocation with no extent", verify.RuleFormat, newOrg().revoke("a", "").file()),
		fails("an extent of the wrong type", verify.RuleFormat, newOrg().revoke("a", `,"revocation":{"from_seq":"3"}`).file()),
		fails("a revocation changed to a retirement", verify.RuleBadSignature,
			strings.Replace(newOrg().revoke("a", all).file(), all, retired, 1)),
		fails("a link under an unknown key", verify.RuleUnknownKey, newOrg().under("other").enrol("a", "i").file()),
	}
}

func enrolmentVectors() []vector {
	const refused = verify.RuleNotEnrolled
	o := newOrg().enrol("a", "i")
	limited := newOrg().enrolWith("a", `,"owner":"gh:ann","repos":["github.com/acme/shop"]`)
	return []vector{
		holds("enrolled hosts", o.job("a").enrol("b", "i").job("b").file(), 2, 2, 0, 0),
		holds("a host's new key, and its old one just after", o.rekey("a", "a2").job("a").jobBy("a", "a2").file(), 1, 2, 0, 0),
		holds("a host's owner, given or not", limited.signed(record.VerAnchor, "a", "a", `,"owner":"gh:ann"`, "").
			jobIn("a", "github.com/Acme/shop").file(), 1, 2, 0, 0),
		holds("a limited host's verdict", limited.signed(record.VerVerdict, "a", "a", "", `,"repo":"github.com/acme/shop"`).file(), 1, 1, 0, 0),
		holds("no admin link", newOrg().job("a").job("b").file(), 2, 0, 2, 0),
		holds("a later part", file(o.job("a").enrol("b", "i").job("b").jobBy("b", "other").lines[1:]...), 2, 1, 2, 0).after(1),

		fails("a host that never enrolled", refused, o.job("b").file()),
		fails("an anchor of a host that never enrolled", refused, o.signed(record.VerAnchor, "b", "b", "", "").file()),
		fails("a verdict of a host that never enrolled", refused, o.signed(record.VerVerdict, "b", "b", "", "").file()),
		fails("a verdict on another repository", refused, limited.signed(record.VerVerdict, "a", "a", "",
			`,"repo":"github.com/acme/bank","subject":{"repo":"github.com/acme/shop"}`).file()),
		fails("a forge record that a host signed", verify.RuleSignatureForm, o.signed(record.VerForge, "a", "a", "", "").file()),
		fails("a verdict that no host signed", verify.RuleMissingSignature, o.planeAlone(record.VerVerdict).file()),
		holds("a forge record", o.planeAlone(record.VerForge).job("a").file(), 1, 1, 0, 0),
		fails("a record before its enrolment", refused, newOrg().job("a").enrol("a", "i").file()),
		fails("another host's key", refused, o.enrol("b", "i").jobBy("a", "b").file()),
		fails("a key before its link", refused, o.jobBy("a", "a2").rekey("a", "a2").file()),
		fails("a new key and no enrolment", refused, o.rekey("b", "b").job("b").file()),
		fails("another fleet", refused, o.jobWith("a", `,"fleet_id":"ci"`).file()),
		fails("a fleet that a second enrolment gave", refused, o.enrolWith("a", `,"fleet_id":"ci"`).jobWith("a", `,"fleet_id":"ci"`).file()),
		fails("another mode", refused, newOrg().link(record.HostEnrolled, strings.Replace(hostMember("a", "a", ""), "byoc", "managed", 1)).
			job("a").file()),
		fails("an owner that nobody gave", refused, o.jobWith("a", `,"owner":"gh:ann"`).file()),
		fails("another repository", refused, limited.jobIn("a", "github.com/acme/bank").file()),
		fails("no repository, from a limited host", refused, limited.job("a").file()),
	}
}

func migrationVectors() []vector {
	open := newOrg().jobBy("a", "a0").job("a").begin()
	done := open.migrate("a", fmt.Sprintf(`,"earlier_keys":[%q]`, hostKey("a0"))).end()
	return []vector{
		holds("a migration", done.job("a").file(), 1, 3, 0, 0),
		holds("a file that ends inside the migration", open.job("b").migrate("b", "").file(), 2, 1, 2, 0),
		holds("a file that starts inside the migration", file(done.lines[3:]...), 1, 0, 0, 0).after(3),
		holds("a host revoked before the migration", newOrg().job("a").begin().migrate("a", "").revoke("a", retired+migrated).end().file(),
			1, 1, 0, 0),
		holds("a key that a host took while it was migrated", open.migrate("a", "").jobBy("a", "a0").
			link(record.HostEnrolled, hostMember("a", "a0", "")+migrated).end().file(), 1, 3, 0, 0),
		holds("a rotation before the migration", newOrg().job("a").rotate("plane", "second").begin().migrate("a", "").end().file(), 1, 1, 0, 0),

		fails("a host that the migration left out", verify.RuleNotEnrolled, open.end().file()),
		fails("a key that the migration left out", verify.RuleNotEnrolled, open.migrate("a", "").end().file()),
		fails("a host migrated into another fleet", verify.RuleNotEnrolled,
			newOrg().job("a").begin().migrate("a", `,"fleet_id":"ci"`).end().file()),
		fails("an earlier record under a new enrolment", verify.RuleNotEnrolled, newOrg().job("a").begin().enrol("a", "i").end().file()),
		fails("a second migration", verify.RuleMigration, done.begin().file()),
		fails("a migration after another link", verify.RuleMigration, newOrg().enrol("a", "i").begin().file()),
		fails("a migrated link after the end", verify.RuleMigration, done.migrate("b", "").file()),
		fails("a migrated link with no migration", verify.RuleMigration, newOrg().job("a").migrate("a", "").file()),
		fails("an end with no migration", verify.RuleMigration, newOrg().end().file()),
	}
}

func doubtVectors() []vector {
	o := newOrg().enrol("a", "i").enrol("b", "i").job("a").job("b").job("a")
	doubts := func(name string, o org, n int64) vector { return holds(name, o.file(), 2, 3, 0, n) }
	return []vector{
		doubts("a revoked host", o.revoke("a", all), 2),
		doubts("a host revoked from a seq", o.revoke("a", fromSeq(5)), 1),
		doubts("a retired host", o.revoke("a", retired), 0),
		doubts("a revocation that a later one narrows", o.revoke("a", all).revoke("a", fromSeq(4)), 1),
		doubts("a revoked invite", o.revokeInvite("i", fromSeq(4)), 2),
		doubts("a retired invite", o.revokeInvite("i", retired), 0),
		doubts("an invite's link with no extent", o.revokeInvite("i", fromSeq(4)).revokeInvite("i", ""), 2),
		doubts("a host retired after its invite was revoked", o.revokeInvite("i", all).revoke("a", retired), 1),
		doubts("an invite retired after its host was revoked", o.revoke("a", all).revokeInvite("i", retired), 2),
		holds("a record after its host retired", o.revoke("a", retired).job("a").file(), 2, 4, 0, 1),
		holds("a host that came back under a revoked invite", o.enrol("a", "j").job("a").revokeInvite("j", all).file(), 2, 4, 0, 1),
		holds("a host that left a revoked invite", o.enrol("a", "j").job("a").revokeInvite("i", all).file(), 2, 4, 0, 3),
		holds("a host whose first enrolment had no invite",
			newOrg().enrolWith("a", "").job("a").enrol("a", "j").job("a").revokeInvite("j", all).file(), 1, 2, 0, 1),
		holds("a revocation in a later part", file(o.revoke("a", all).lines[3:]...), 2, 0, 2, 1).after(3),
	}
}

func standingVectors() []vector {
	o := newOrg().enrol("a", "i").job("a")
	old := newOrg().job("a").begin()
	return []vector{
		holds("a bundle with its enrolment", o.bundle(2, 1), 1, 1, 0, 0),
		holds("a bundle without its enrolment", o.bundle(2), 1, 0, 1, 0),
		holds("a bundle with a key change", o.rekey("a", "a2").jobBy("a", "a2").bundle(4, 1, 3), 1, 1, 0, 0),
		holds("a bundle with a migrated enrolment", old.migrate("a", "").bundle(1, 3), 1, 1, 0, 0),
		holds("a bundle of a retired host", o.revoke("a", all).revoke("a", retired).bundle(2, 1, 3, 4), 1, 1, 0, 0),
		holds("a bundle from before the doubt", o.revoke("a", fromSeq(3)).bundle(2, 1, 3), 1, 1, 0, 0),
		holds("a bundle with a later invite's revocation", o.enrol("a", "j").revokeInvite("j", all).bundle(2, 1, 3, 4), 1, 1, 0, 0),
		holds("a bundle with an unsigned enrolment", newOrg().unsigned().enrol("a", "i").under("plane").job("a").bundle(2, 1), 1, 1, 0, 0),

		fails("a bundle of a revoked host", verify.RuleRevoked, o.revoke("a", all).bundle(2, 3)),
		fails("a bundle of a revoked invite", verify.RuleRevoked, o.revokeInvite("i", fromSeq(2)).bundle(2, 1, 3)),
		fails("a bundle from after the retirement", verify.RuleRevoked, o.revoke("a", retired).job("a").bundle(4, 3)),
		fails("a bundle under a key that its host lacks", verify.RuleNotEnrolled, o.jobBy("a", "b").bundle(3, 1)),
		fails("a bundle of another fleet", verify.RuleNotEnrolled, o.jobWith("a", `,"fleet_id":"ci"`).bundle(3, 1)),
		fails("a bundle with a later enrolment", verify.RuleNotEnrolled, old.enrol("a", "i").bundle(1, 3)),
		fails("a bundle with another host's enrolment", verify.RuleBundle, o.enrol("b", "i").bundle(2, 3)),
		fails("a bundle with another invite's revocation", verify.RuleBundle, o.revokeInvite("j", retired).bundle(2, 1, 3)),
		fails("a bundle with a link of no host", verify.RuleBundle, o.link(record.WebhookCreated, "").bundle(2, 3)),
		fails("a bundle that starts with a link", verify.RuleBundle, o.bundle(1, 2)),
		fails("a bundle with its revocations swapped", verify.RuleSequence, o.revoke("a", retired).revoke("a", all).bundle(2, 4, 3)),
		fails("a bundle with an unsigned enrolment that was edited", verify.RuleInclusion, strings.Replace(
			newOrg().unsigned().enrol("a", "i").under("plane").job("a").bundle(2, 1), `"invite_id":"i"`, `"invite_id":"j"`, 1)),
	}
}

// A chain and its bundles are judged by separate code, and must name the same records.
func TestAChainAndItsBundlesAgreeOnDoubt(t *testing.T) {
	random, doubted := rand.New(rand.NewPCG(1, 7)), 0
	for range 30 {
		o := newOrg().enrol("a", "i").enrol("b", "i")
		links := map[string][]int64{"a": {1}, "b": {2}}
		jobs := map[int64]string{}
		for range 12 {
			host, seq := []string{"a", "b"}[random.IntN(2)], o.chain.Seq+1
			extent := []string{all, retired, fromSeq(1 + random.IntN(14))}[random.IntN(3)]
			switch random.IntN(7) {
			case 0:
				o, links[host] = o.revoke(host, extent), append(links[host], seq)
			case 1:
				o, links["a"], links["b"] = o.revokeInvite("i", extent), append(links["a"], seq), append(links["b"], seq)
			case 2:
				o, links[host] = o.enrol(host, []string{"i", "j"}[random.IntN(2)]), append(links[host], seq)
			default:
				o, jobs[seq] = o.job(host), host
			}
		}
		whole, err := check(o.lines, verify.Options{Keys: keys})
		if err != nil {
			t.Fatal(err)
		}
		for seq, host := range jobs {
			p, err := verify.Bundle([]byte(o.bundle(append([]int64{seq}, links[host]...)...)), verify.Options{Keys: keys, AllowDoubt: true})
			if err != nil {
				t.Fatal(err)
			}
			var inChain, inBundle int64
			for _, d := range whole.Doubts {
				if slices.ContainsFunc(d.Seqs, func(span [2]int64) bool { return span[0] <= seq && seq <= span[1] }) {
					inChain = d.Seq
				}
			}
			if p.Doubt != nil {
				inBundle = p.Doubt.Seq
				doubted++
			}
			if inChain != inBundle || p.Enrolment == nil {
				t.Fatalf("seq %d is doubted by %d in the chain and by %d in its bundle:\n%s", seq, inChain, inBundle, o.file())
			}
		}
	}
	if doubted < 30 {
		t.Errorf("only %d records were in doubt", doubted)
	}
}

func TestManyHostsMakeAShortVerdict(t *testing.T) {
	o := newOrg()
	for i := range 300 {
		host := fmt.Sprint("runner", i)
		o = o.enrolWith(host, `,"invite_id":"ci","reusable":true`).job(host)
	}
	for i := range verify.MaxAdmissions {
		o = o.link(record.HostEnrolled, hostMember(fmt.Sprint("laptop", i), "a", ""))
	}
	v, err := check(o.revokeInvite("ci", fromSeq(401)).lines, verify.Options{Keys: keys})
	if err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprint(countsOf(v), len(v.Admissions), v.Admissions[0].Hosts, v.UnlistedHosts, v.Doubts[0].Seqs[0])
	if want := "{1300 300 0 100 0} 1000 300 1 [402 402]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if text := v.String(); !strings.HasPrefix(text, "Verified, but with 100 records IN DOUBT: ") || strings.Count(text, "\n") > 10 ||
		!strings.Contains(text, `100 records: invite "ci" was revoked at seq 1601`) {
		t.Error(text)
	}
}

func TestALaterPartNamesTheRevocationsThatItCannotFollow(t *testing.T) {
	start := newOrg().enrol("a", "i").job("a")
	for name, c := range map[string]struct {
		o    org
		want int
	}{
		"all of a host's records":          {start.job("a").revoke("a", all), 1},
		"a host's from before the part":    {start.job("a").revoke("a", fromSeq(2)), 1},
		"a host's from within the part":    {start.job("a").revoke("a", fromSeq(3)), 0},
		"a host that is retired after all": {start.revoke("a", all).revoke("a", retired), 0},
		"an invite's":                      {start.job("a").revokeInvite("i", fromSeq(3)), 1},
		"a retired invite":                 {start.job("a").revokeInvite("i", retired), 0},
	} {
		part, err := check(c.o.lines[2:], verify.Options{Keys: keys, After: 2})
		if err != nil || len(part.ReachingOut) != c.want {
			t.Errorf("%s: got %v, %v", name, part, err)
		}
		if whole, err := check(c.o.lines, verify.Options{Keys: keys}); err != nil || len(whole.ReachingOut) != 0 {
			t.Errorf("%s, in the whole chain: got %v, %v", name, whole, err)
		}
	}
}
