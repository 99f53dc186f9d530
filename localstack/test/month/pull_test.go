package month

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/countersign/countersign/localstack/internal/programs"
	"github.com/countersign/countersign/shared/record"
)

// A pull is a pull request in the making. Its shell is in the clone where the work is done, and $N is its number there.
type pull struct {
	shell
	kind   string
	number int
	repo   *repo
	// laptop does the work, and author opens the pull request: its owner, unless a script says otherwise.
	laptop *host
	author string
	// source is where its branch lives, as OWNER/NAME, if that is a fork.
	source string

	// commits has the truth of each commit, by its subject, which outlives a rebase.
	commits map[string]truth
	// pushed is the head that the forge has.
	pushed    string
	approvers []string
	// credited are the jobs that the report must give it.
	credited []string
	isBad    bool
}

type truth struct {
	origin string
	jobs   []string
}

// A job is what a headless job or a turn said of itself. Its cost is in cents, or negative if it gave none.
type job struct {
	model string
	cents int
}

func (m *month) open(kind string, laptop *host) *pull {
	m.opened++
	p := &pull{kind: kind, number: m.opened, laptop: laptop, author: laptop.login, commits: map[string]truth{}}
	p.shell = laptop.shell
	p.branchIn(m.shop)
	return p
}

func (p *pull) String() string { return fmt.Sprintf("#%d (%s)", p.number, p.kind) }

// branchIn starts the work from the newest main. A laptop's clone keeps the name that the repository had at first.
func (p *pull) branchIn(r *repo) {
	p.repo = r
	p.shell = p.laptop.in(filepath.Join(p.laptop.dir, r.firstName)).with("N=" + strconv.Itoa(p.number))
	p.sh(`git fetch -q; git switch -q --no-track -c "work-$N" origin/main`)
}

// fork moves the work to a clone of the author's own copy of the repository.
func (p *pull) fork() {
	p.source = fmt.Sprintf("%s/copy%d", p.author, p.number)
	p.shell = p.in(filepath.Join(p.laptop.dir, filepath.Base(p.source)))
	p.laptop.sh(`git clone -q --bare "$1" "$2/$3.git"; git clone -q "$4/$3.git" "$5"; git -C "$5" switch -q -c work`,
		p.repo.address(), p.m.forge.dir, p.source, site, p.dir)
}

// agent runs a script as a headless job that must pass, and returns its id.
func (p *pull) agent(script string, flags ...string) string { return p.runJob(0, script, flags...) }

// refusedAgent is agent for a job that must fail.
func (p *pull) refusedAgent(script string, flags ...string) string {
	return p.runJob(1, script, flags...)
}

func (p *pull) runJob(code int, script string, flags ...string) string {
	m := p.m
	id := fmt.Sprintf("job-%d-%d", p.number, len(m.jobs))
	j := job{model: []string{"opus", "sonnet", "haiku"}[m.random.IntN(3)], cents: 1 + m.random.IntN(400)}
	cost := fmt.Sprintf(`"total_cost_usd":%.2f,`, float64(j.cents)/100)
	if m.random.IntN(5) == 0 {
		j.cents, cost = -1, ""
	}
	m.jobs[id] = j
	result := fmt.Sprintf(`{"type":"result","subtype":"success",%s"modelUsage":{%q:{"inputTokens":900,"outputTokens":80}}}`, cost, j.model)
	agent := fmt.Sprintf("N=%d; %s; echo '%s'", p.number, script, result)
	args := slices.Concat([]string{"--job-id", id, "--task", p.kind}, flags, []string{"--", "sh", "-ec", agent})
	p.exits([]int{code}, `countersign run "$@"`, args...)
	return id
}

// deliveringAgent is agent for a job that commits its own work and prints the pull request's URL.
func (p *pull) deliveringAgent(script string) string {
	subject := p.nextSubject()
	id := p.agent(script, "--deliver", fmt.Sprintf("git add -A && git commit -qm '%s' && echo %s", subject, p.url()))
	p.commits[subject] = truth{record.OriginAgent, []string{id}}
	return id
}

// session plays a plain session with these steps, as sessions/testdata/claude.sh reads them.
// It returns the ids of the turns that changed something, in order.
func (p *pull) session(steps ...string) []string {
	script := filepath.Join(programs.Root(p.m.t), "localstack/test/sessions/testdata/claude.sh")
	_, err := os.Stat(script) // so that a change to it outdates this test's cached result
	p.m.must(err)
	name := fmt.Sprintf("s%d-%d", p.number, len(p.m.jobs))
	p.with("WORK="+p.laptop.dir).sh(`sh "$@"; countersign sync`, slices.Concat([]string{script, name, "start"}, steps, []string{"quit"})...)
	turns := p.m.turnsOf(name)
	for _, id := range turns {
		p.m.jobs[id] = job{model: "opus", cents: -1}
	}
	return turns
}

// turnsOf reads the ids, which the host makes up, from the newest records.
func (m *month) turnsOf(session string) (ids []string) {
	for line := range strings.Lines(m.admin.sh(`countersign export --after "$1"`, strconv.FormatInt(m.seen, 10))) {
		var r record.Record
		m.decode(line, &r)
		m.seen++
		if r.Execution.Session.Or(record.Session{}).ID.String() == session && len(r.Subject.Changes.Or(nil)) > 0 {
			ids = append(ids, r.JobID)
		}
	}
	return ids
}

// turn is the steps of one turn, in which the agent adds a line to src/NAME and the pull request's number.
func (p *pull) turn(name string) []string {
	return []string{"prompt=Write " + name, fmt.Sprintf("write=src/%s%d", name, p.number), "tokens=700", "stop"}
}

func (p *pull) nextSubject() string { return fmt.Sprintf("Step %d of %d", len(p.commits)+1, p.number) }

// commit commits the whole work tree, and notes where that came from.
func (p *pull) commit(origin string, jobs ...string) {
	p.commitBy(`git add -A; git commit -qm "$1"`, origin, jobs...)
}

// commitBy is commit by a script of its own, which gets the subject as $1.
func (p *pull) commitBy(script, origin string, jobs ...string) {
	subject := p.nextSubject()
	p.commits[subject] = truth{origin, jobs}
	p.sh(script, subject)
}

// byHand commits an edit that no agent made.
func (p *pull) byHand(script string) {
	p.commitBy(script+`; git add -A; git commit -qm "$1"`, record.OriginUnrecorded)
}

// byAgent commits the whole work of one job.
func (p *pull) byAgent(script string) string {
	id := p.agent(script)
	p.commit(record.OriginAgent, id)
	return id
}

// overtaken has a colleague's pull request merged meanwhile. It edits the first line of src/prices.
func (p *pull) overtaken() {
	other := p.m.open("overtaking", p.m.colleague(p.laptop))
	other.byHand(`sed -i "1s/.*/price $N, revised/" src/prices`)
	other.passes(withoutTest)
	other.approveAndMerge()
	p.sh(`git fetch -q`)
}

func (p *pull) rebase() { p.sh(`git rebase -q origin/main`) }

// push gives the forge the newest head, and returns it.
func (p *pull) push() string {
	head := p.sh(`git push -q --force "$1" "HEAD:refs/pull/$N/head"; git rev-parse HEAD`, p.repo.address())
	before := p.pushed
	p.pushed = head
	if before == "" {
		p.m.deliver(p.onForge().Opened())
	} else if before != head {
		p.m.deliver(p.onForge().Synchronized(before))
	}
	return head
}
