package month

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/countersign/countersign/localstack/internal/githubtest"
	"github.com/countersign/countersign/localstack/internal/programs"
)

// A forge stands in for GitHub. Its repositories are folders with main checked out, and it merges there.
type forge struct {
	shell
	webhook githubtest.Webhook
	// merges counts them, so that the methods take turns.
	merges int
}

// A repo is one of the team's repositories. Its shell is in the forge's copy.
type repo struct {
	shell
	name, firstName string
	// tip is main's commit.
	tip string
}

func (r *repo) url() string     { return site + "/acme/" + r.name }
func (r *repo) address() string { return r.url() + ".git" }
func (r *repo) id() int64       { return githubtest.RepoID(site + "/acme/" + r.firstName) }

func (m *month) connectWebhook() {
	m.forge = forge{shell: m.account("forge"), merges: m.random.IntN(len(mergeMethods))}
	m.forge.webhook = githubtest.Webhook{URL: m.api + "/api/v1/webhooks/github/" + org, Secret: m.admin.sh(`countersign org webhook-secret`)}
}

// newRepo makes a repository whose project file has these members too, and clones it to every laptop.
func (m *month) newRepo(name, members string) *repo {
	r := &repo{shell: m.forge.in(filepath.Join(m.forge.dir, "acme", name+".git")), name: name, firstName: name}
	m.must(os.MkdirAll(r.dir, 0o700))
	project, err := os.ReadFile(filepath.Join(programs.Root(m.t), "localstack/test/month/testdata/project.sh"))
	m.must(err)
	r.sh("git init -q\n" + string(project))
	m.admin.in(r.dir).sh(`countersign init --guard 'sh check.sh'`)
	r.tip = r.sh(`sed -i "s/^\( *\)guard:/\1$1\n&/" .countersign.json5; git add -A; git commit -qm Start; git rev-parse HEAD`, members)
	for _, laptop := range m.laptops {
		laptop.sh(`git clone -q "$1"`, r.address())
	}
	return r
}

// rename leaves the old address working, as GitHub does.
func (r *repo) rename(name string) {
	r.name = name
	r.sh(`ln -s "$PWD" "../$1.git"`, name)
}

// moved runs a script that moves main, and returns the event of that push.
func (r *repo) moved(by string, forced bool, script string, args ...string) githubtest.Event {
	before := r.tip
	r.tip = r.sh("{ "+script+"; } >&2; git rev-parse HEAD", args...)
	return githubtest.Push{Repo: r.url(), RepoID: r.id(), Before: before, After: r.tip, Forced: forced, By: by}.Event()
}

// deliver sends the events in any order, and now and then one of them twice.
func (m *month) deliver(events ...githubtest.Event) {
	m.random.Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
	if m.random.IntN(8) == 0 {
		events = append(events, events[0])
	}
	m.must(m.forge.webhook.Send(m.t.Context(), events...))
}

func (p *pull) url() string { return fmt.Sprintf("%s/pull/%d", p.repo.url(), p.number) }

func (p *pull) onForge() githubtest.Pull {
	pull := githubtest.Pull{URL: p.url(), Head: p.pushed, Author: p.author, BaseCommit: p.repo.tip, RepoID: p.repo.id()}
	if p.source != "" {
		pull.Fork = site + "/" + p.source
	}
	return pull
}

// review returns a member's approval of the newest head, for a script to change or hold back.
func (p *pull) review(login string) githubtest.Review {
	return githubtest.Review{By: login, Commit: p.push(), ID: githubtest.NewReviewID(), At: time.Now()}
}

func (p *pull) send(review githubtest.Review) { p.m.deliver(p.onForge().Reviewed(review)) }

// approve has a colleague approve the newest head.
func (p *pull) approve() githubtest.Review {
	review := p.review(p.m.colleague(p.laptop).login)
	p.approvers = append(p.approvers, "gh:"+review.By)
	p.send(review)
	return review
}

func (p *pull) approveAndMerge() {
	p.approve()
	p.merge()
}

// mergeMethods are GitHub's three: a merge commit, a squash and a rebase. $1 is the head, and $2 the subject.
var mergeMethods = []string{
	`git merge -q --no-ff -m "$2" "$1"`,
	`git merge -q --squash "$1"; git commit -qm "$2"`,
	`git cherry-pick $(git rev-list --reverse --no-merges "main..$1")`,
}

// merge merges it, and notes the row that the report must have, with just these exceptions.
func (p *pull) merge(exceptions ...string) {
	m := p.m
	m.forge.merges++
	by := m.colleague().login
	push := p.repo.moved(by, false, mergeMethods[m.forge.merges%len(mergeMethods)], p.push(), "Merge "+p.String())
	m.deliver(push, p.onForge().Merged(githubtest.Merge{By: by, Commit: p.repo.tip}))
	m.changes = append(m.changes, &change{what: p.String(), row: row{
		Kind: "merge", Commit: p.repo.tip, PRURL: p.url(), Author: "gh:" + p.author, MergedBy: "gh:" + by,
		Approvers: p.approvers, Jobs: p.credited, Exceptions: exceptions,
	}})
}
