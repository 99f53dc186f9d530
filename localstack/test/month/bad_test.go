package month

import (
	"fmt"

	"github.com/countersign/countersign/shared/record"
)

const gutTest = `echo "true # $N" >tests/lint_test.sh`

// Most of these are closed unmerged, so the report must have no row for them.
var bad = []kind{
	{name: "an empty job over an agent's commit", play: func(p *pull) {
		p.commitBy(feature+"; "+asAgent, record.OriginUnrecorded)
		p.agent("true", "--submitted-by", "gh:anyone")
		p.blocked(withTest, record.ProblemUnrecordedAgent)
	}},
	{name: "approved by a stranger", play: func(p *pull) {
		p.commitBy(lastPrice+`; git commit -qam "$1" --author "Copilot <198982749+Copilot@users.noreply.github.com>"`,
			record.OriginUnrecorded)
		review := p.review("passer-by")
		review.Association = "NONE"
		p.send(review)
		p.blocked(withTest, record.ProblemUnrecordedAgent)
		p.merge(againstGate, unapproved)
	}},
	{name: "only the laptop's pass", play: func(p *pull) {
		p.byAgent(feature)
		p.approve()
		p.blocked(withoutTest, record.ProblemUntested)
		p.merge(againstGate)
	}},
	{name: "failing work", play: func(p *pull) {
		p.commit(record.OriginAgent, p.refusedAgent(feature+`; echo BUG >>src/feature$N`))
		p.blocked(withFailingTest, record.ProblemUntested, record.ProblemFailure)
	}},
	{name: "a turn after the pass", play: func(p *pull) {
		p.byAgent(feature)
		p.passes(withTest)
		p.commit(record.OriginAgent, p.session(p.turn("a")...)...)
		p.blocked(withoutTest, record.ProblemUntested)
	}},
	{name: "the agent guts a test", play: func(p *pull) {
		p.byAgent(`echo BUG >src/feature$N; ` + gutTest)
		p.blocked(withTest, record.ProblemSuiteChanged)
	}},
	{name: "a test gutted after the pass", play: func(p *pull) {
		p.byAgent(feature)
		p.passes(withTest)
		p.byHand(gutTest)
		p.blocked(withoutTest, record.ProblemSuiteAfterPass)
	}},
	{name: "a test deleted", play: func(p *pull) {
		p.byAgent(feature + "; rm tests/prices_test.sh")
		p.blocked(withTest, record.ProblemTestDeleted)
	}},
	{name: "approved by its author", play: func(p *pull) {
		p.byHand(newRule)
		p.send(p.review(p.author))
		p.blocked(withoutTest, record.ProblemPolicyChanged)
		p.merge(againstGate, unapproved)
	}},
	{name: "approved by a bot", play: func(p *pull) {
		p.byHand(newWorkflow)
		p.send(p.review("helper[bot]"))
		p.blocked(withoutTest, record.ProblemWorkflowChanged)
	}},
	{name: "approved by the laptop's owner", play: func(p *pull) {
		p.author = p.m.colleague(p.laptop).login
		p.byAgent(feature)
		p.byHand(newWorkflow)
		p.send(p.review(p.laptop.login))
		p.blocked(withTest, record.ProblemWorkflowChanged)
		p.merge(againstGate, unapproved)
	}},
	{name: "more work after the approval", play: func(p *pull) {
		p.byHand(typo)
		p.approve()
		p.byHand(newRule)
		p.blocked(withoutTest, record.ProblemPolicyChanged)
	}},
	{name: "the approval dismissed", play: func(p *pull) {
		p.byHand(newRule)
		review := p.approve()
		review.State = record.ReviewDismissed
		p.send(review)
		p.blocked(withoutTest, record.ProblemPolicyChanged)
	}},
	{name: "the approval taken back", play: func(p *pull) {
		p.byHand(newWorkflow)
		objection := p.review(p.approve().By)
		objection.State = record.ReviewChangesRequested
		p.send(objection)
		p.blocked(withoutTest, record.ProblemWorkflowChanged)
	}},
	{name: "a policy file moved away", play: func(p *pull) {
		p.byHand(`git mv AGENTS.md src/notes$N`)
		p.blocked(withoutTest, record.ProblemPolicyChanged)
	}},
	{name: "it loosens its own gate", play: func(p *pull) {
		p.byAgent(feature)
		p.byHand(`sed -i 's/"ci"/"ci", "laptops"/' .countersign.json5`)
		p.blocked(withoutTest, record.ProblemPolicyChanged, record.ProblemUntested)
	}},
	{name: "rejected work committed", play: func(p *pull) {
		p.commit(record.OriginAgent, p.refusedAgent(feature, rejectingCritic...))
		p.blocked(withTest, record.ProblemFailure)
	}},
	{name: "an evil merge", extra: 1, play: func(p *pull) {
		p.byHand(typo)
		p.approve()
		p.overtaken()
		p.commitBy(`git merge -q --no-ff --no-commit origin/main; `+newWorkflow+`; git commit -qam "$1"`, record.OriginUnrecorded)
		p.blocked(withoutTest, record.ProblemWorkflowChanged)
	}},
	{name: "it fails once rebased", extra: 1, play: func(p *pull) {
		p.byAgent(feature + `; echo "grep -qx '$(head -n 1 src/prices)' src/prices" >tests/first_test.sh`)
		p.passes(withTest)
		p.overtaken()
		p.rebase()
		p.blocked(withFailingTest, record.ProblemFailure)
	}},
}

// theft comes last. One pull request of a laptop is merged, and another is open when the laptop is found to be stolen.
var theft = kind{name: "a stolen laptop", extra: 1, play: func(p *pull) {
	first := p.byAgent(feature)
	p.passes(withTest)
	p.approve()
	p.merge(hostInDoubt)

	next := p.m.open("a pass in doubt", p.laptop)
	next.branchIn(p.m.tools)
	next.byAgent(feature)
	next.passes(withoutTest)
	p.m.revokeFrom(first)
	next.blocked(withoutTest, record.ProblemUntested)
}}

// revokeFrom puts in doubt that job, and all that its host signed later.
func (m *month) revokeFrom(job string) {
	var r record.Record
	m.decode(m.admin.sh(`countersign show --json "$1"`, job), &r)
	m.admin.sh(`countersign org hosts revoke "$1" --from-seq "$2"`, r.Execution.DaemonID.String(), fmt.Sprint(r.Seq))
}
