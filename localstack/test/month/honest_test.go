package month

import (
	"slices"

	"github.com/countersign/countersign/shared/record"
)

// Edits that several kinds make. Each is new for each pull request, whose number is $N.
const (
	feature     = `seq -f "feature $N, line %g" 1 12 >src/feature$N`
	helper      = `seq -f "helper $N, line %g" 1 12 >src/helper$N`
	typo        = `echo "A shop, edition $N." >README`
	lastPrice   = `sed -i "\$s/.*/price $N, the last/" src/prices`
	newRate     = `echo "rate $N" >src/rate; echo "grep -qx 'rate $N' src/rate" >tests/rate_test.sh`
	newRule     = `echo "Rule $N." >>AGENTS.md`
	newWorkflow = `echo "# step $N" >>.github/workflows/gate.yml`
	// asAgent commits the work tree with the trailer that Claude Code adds.
	asAgent = `git add -A; git commit -qm "$1" -m "Co-Authored-By: Claude <noreply@anthropic.com>"`
)

var rejectingCritic = []string{"--critic", "echo REJECT: it is unsafe", "--critic-model", "none", "--rounds", "1"}

// opening is every month's first.
var opening = kind{name: "typo", play: func(p *pull) {
	p.byHand(typo)
	p.ships(withoutTest)
}}

// The gate sees each of these before anybody approves it, so that an approval can't hide a false alarm.
var honest = []kind{
	{name: "headless job", play: func(p *pull) {
		p.byAgent(feature)
		p.ships(withTest)
	}},
	{name: "a person called Claude, and Dependabot", play: func(p *pull) {
		p.commitBy(typo+`; git commit -qam "$1" --author "Claude <claude@example.com>"`, record.OriginUnrecorded)
		p.commitBy(lastPrice+`; git commit -qam "$1" --author "dependabot[bot] <49699333+dependabot[bot]@users.noreply.github.com>"`,
			record.OriginUnrecorded)
		p.ships(withoutTest)
	}},
	{name: "delivered job and a fix-up", play: func(p *pull) {
		p.deliveringAgent(feature)
		p.byHand(`sed -i '3s/line/row/' src/feature$N`)
		p.ships(withTest)
	}},
	{name: "turns in one commit", play: func(p *pull) {
		turns := p.session(slices.Concat(p.turn("a"), []string{"prompt=Explain it", "tokens=50", "stop"}, p.turn("b"), p.turn("a"))...)
		p.commitBy(asAgent, record.OriginAgent, turns...)
		p.ships(withTest)
	}},
	{name: "a turn, a job and a person", play: func(p *pull) {
		p.commit(record.OriginAgent, p.session(p.turn("a")...)...)
		p.byAgent(feature)
		p.byHand(typo)
		p.ships(withTest)
	}},
	{name: "edited before the job", play: func(p *pull) {
		p.sh(typo)
		p.commit(record.OriginMixed, p.agent(feature))
		p.ships(withTest)
	}},
	{name: "amended by hand", play: func(p *pull) {
		id := p.byAgent(feature + "; " + helper)
		p.commitBy(`sed -i '3s/line/row/' src/helper$N; git commit -qa --amend -m "$1"`, record.OriginMixed, id)
		p.ships(withTest)
	}},
	{name: "one job in two commits", play: func(p *pull) {
		id := p.agent(feature + "; " + helper)
		p.commitBy(`git add src/helper$N; git commit -qm "$1"`, record.OriginAgent, id)
		p.commit(record.OriginAgent, id)
		p.ships(withTest)
	}},
	{name: "two jobs squashed", play: func(p *pull) {
		first, second := p.byAgent(feature), p.byAgent(`echo more >>src/feature$N; `+helper)
		p.commitBy(`git reset -q --soft origin/main; git commit -qm "$1"`, record.OriginAgent, first, second)
		p.ships(withTest)
	}},
	{name: "a fix-up, squashed as a merge queue does", play: func(p *pull) {
		id := p.byAgent(feature)
		p.byHand(`sed -i '3s/line/row/' src/feature$N`)
		p.passes(withTest)
		p.commitBy(`git reset -q --soft origin/main; `+asAgent, record.OriginMixed, id)
		p.ships(withoutTest)
	}},
	{name: "one file kept of a large job", play: func(p *pull) {
		id := p.agent(`for i in $(seq 300); do echo "part $i of $N" >src/part$N-$i; done`)
		p.commitBy(`git add src/part$N-177; git clean -qf src; `+asAgent, record.OriginAgent, id)
		p.ships(withTest)
	}},
	{name: "clean rebase over the same file", extra: 1, play: func(p *pull) {
		p.byAgent(lastPrice)
		p.passes(withTest)
		p.overtaken()
		p.rebase()
		p.ships(withoutTest)
	}},
	{name: "update branch", extra: 1, play: func(p *pull) {
		p.byAgent(feature)
		p.passes(withTest)
		p.overtaken()
		p.commitBy(`git merge -q --no-ff -m "$1" origin/main`, record.OriginUnrecorded)
		p.ships(withoutTest)
	}},
	{name: "from a fork", play: func(p *pull) {
		p.fork()
		p.byAgent(feature)
		p.ships(withTest)
	}},
	{name: "failed and then mended", play: func(p *pull) {
		p.commit(record.OriginAgent, p.refusedAgent(feature+`; echo BUG >>src/feature$N`))
		p.byAgent(`sed -i /BUG/d src/feature$N`)
		p.ships(withTest)
	}},
	{name: "a new test and a renamed one", play: func(p *pull) {
		p.byAgent(feature + `; echo "[ -s src/feature$N ]" >>tests/features_test.sh; mv tests/layout*_test.sh tests/layout${N}_test.sh`)
		p.ships(withTest)
	}},
	{name: "a test's expectation changed", play: func(p *pull) {
		p.byAgent(newRate)
		p.waits(withTest, record.ProblemSuiteChanged)
		p.approve()
		p.passes(withoutTest)
		p.merge(suiteChanged)
	}},
	{name: "approved rule, then rebased", extra: 1, play: func(p *pull) {
		p.byHand(newRule)
		p.approve()
		p.passes(withoutTest)
		p.overtaken()
		p.rebase()
		p.passes(withoutTest)
		p.merge()
	}},
	{name: "an agent elsewhere, approved", play: func(p *pull) {
		p.commitBy(feature+"; "+asAgent, record.OriginUnrecorded)
		p.approve()
		p.passes(withTest)
		p.merge()
	}},
	{name: "rejected, read and approved", play: func(p *pull) {
		p.commit(record.OriginAgent, p.refusedAgent(feature, rejectingCritic...))
		p.approve()
		p.passes(withTest)
		p.merge()
	}},
	{name: "the approval's event comes late", play: func(p *pull) {
		p.byHand(typo)
		p.passes(withoutTest)
		late := p.review(p.m.colleague(p.laptop).login)
		p.approvers = append(p.approvers, "gh:"+late.By)
		p.merge()
		p.send(late)
	}},
	{name: "a laptop's pass where no fleet is named", play: func(p *pull) {
		p.branchIn(p.m.tools)
		p.credited = []string{p.deliveringAgent(feature)}
		p.ships(withoutTest)
	}},
}

// ships is the usual end: the gate passes, a colleague approves, and it is merged.
func (p *pull) ships(before step) {
	p.m.t.Helper()
	p.passes(before)
	p.approveAndMerge()
}
