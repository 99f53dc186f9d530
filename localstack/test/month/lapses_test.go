package month

import "time"

// lapses are what no gate can stop, and only the report shows.
var lapses = []kind{
	{name: "approved only after the merge", play: func(p *pull) {
		p.byAgent(feature)
		p.passes(withTest)
		p.merge(unapproved)
		review := p.review(p.m.colleague(p.laptop).login)
		review.At = review.At.Add(time.Minute)
		p.send(review)
	}},
	{name: "merged without the gate", play: func(p *pull) {
		p.credited = []string{p.deliveringAgent(feature)}
		p.approve()
		p.merge(withoutGate)
	}},
	{name: "a job after the verdict", play: func(p *pull) {
		p.byHand(typo)
		p.passes(withoutTest)
		p.credited = []string{p.deliveringAgent(feature)}
		p.approve()
		p.merge(withoutGate, unseenWork)
	}},
	{name: "under a loosening flag", play: func(p *pull) {
		p.byAgent(newRate)
		p.passes(withTest, "--allow-suite-change")
		p.approve()
		p.merge(loosened, suiteChanged)
	}},
	{name: "pushes past the pull requests", play: func(p *pull) {
		const edit = `echo "$1" >>src/hotfix; git add -A; git commit -qm "$1"`
		m, shop := p.m, p.repo
		m.deliver(shop.moved(p.author, false, edit, "A hot fix"))
		m.pushedBy(p.author, directPush)
		m.deliver(shop.moved(p.author, true, `git commit -q --amend -m "A hot fix, reworded"`))
		m.pushedBy(p.author, forcedPush)

		// This event is lost, which the push of the next merge gives away.
		before := shop.tip
		shop.moved(p.author, false, edit, "A fix that nobody hears of")
		m.gaps = append(m.gaps, gap{From: before, To: shop.tip})
		p.byHand(typo)
		p.ships(withoutTest)
	}},
}

// pushedBy notes the row that the report must have for the push that has just moved the shop's main.
func (m *month) pushedBy(login string, exceptions ...string) {
	m.changes = append(m.changes, &change{what: "a push by " + login, row: row{
		Kind: "push", Commit: m.shop.tip, PRURL: unknown, Author: unknown, MergedBy: "gh:" + login, Exceptions: exceptions,
	}})
}
