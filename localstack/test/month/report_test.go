package month

import (
	"encoding/csv"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// The report's codes. They are spelled out, since users' scripts depend on them.
const (
	directPush   = "direct-push"
	forcedPush   = "forced-push"
	unapproved   = "no-approval"
	againstGate  = "against-gate"
	loosened     = "loosened-gate"
	withoutGate  = "no-gate"
	suiteChanged = "suite-changed"
	hostInDoubt  = "host-in-doubt"
	unseenWork   = "unseen-work"

	unknown = "unknown"
)

// A change is a row that the report must have, and what made it.
type change struct {
	what string
	row
}

type row struct {
	Kind       string   `json:"kind"`
	Commit     string   `json:"commit"`
	PRURL      string   `json:"pr_url"`
	Author     string   `json:"author"`
	MergedBy   string   `json:"merged_by"`
	Approvers  []string `json:"approvers"`
	Jobs       []string `json:"jobs"`
	Models     []string `json:"models"`
	Exceptions []string `json:"exceptions"`
	cost
}

// A cost's sums are dollars, or "unknown".
type cost struct {
	Whole    any `json:"cost_usd"`
	AtLeast  any `json:"cost_at_least_usd"`
	Unpriced int `json:"jobs_of_unknown_cost"`
}

type gap struct {
	From string `json:"from"`
	To   string `json:"to"`
}

type totals struct {
	Changes int `json:"changes"`
	Jobs    int `json:"jobs"`
	cost
}

// text is a row in a form that can be compared, whatever the order of its lists.
func (r row) text() string {
	r.Approvers, r.Jobs, r.Models, r.Exceptions = set(r.Approvers), set(r.Jobs), set(r.Models), set(r.Exceptions)
	return fmt.Sprintf("%+v", r)
}

func (m *month) costOf(jobs []string) cost {
	c, cents := cost{Whole: unknown, AtLeast: unknown}, 0
	for _, id := range jobs {
		if j := m.jobs[id]; j.cents < 0 {
			c.Unpriced++
		} else {
			cents += j.cents
			c.AtLeast = float64(cents) / 100
		}
	}
	if c.Unpriced == 0 {
		c.Whole = c.AtLeast
	}
	return c
}

// checkReport holds the report to the truth: online, from an export with no control plane to ask, and as CSV.
func (m *month) checkReport() {
	var credited []string
	for _, c := range m.changes {
		c.Jobs = set(c.Jobs)
		c.cost = m.costOf(c.Jobs)
		for _, id := range c.Jobs {
			c.Models = append(c.Models, m.jobs[id].model)
		}
		credited = append(credited, c.Jobs...)
	}
	want := totals{Changes: len(m.changes), Jobs: len(credited), cost: m.costOf(credited)}
	m.t.Logf("the report must have %d rows, %d gaps and %d jobs, of which %d gave no cost and the others $%v",
		want.Changes, len(m.gaps), want.Jobs, want.Unpriced, want.AtLeast)

	m.saveKeys()
	m.admin.sh(`countersign export >chain.jsonl`)
	const report = `countersign report --since 1d --keys keys.json --org "$@"`
	m.compare("online", want, m.admin.sh(report, org, "--format", "json"))
	offline := m.admin.with("KIWI_API_URL=", "KIWI_TOKEN=")
	m.compare("offline", want, offline.sh(report, org, "--format", "json", "--from", "chain.jsonl"))

	lines, err := csv.NewReader(strings.NewReader(offline.sh(report, org, "--format", "csv", "--from", "chain.jsonl"))).ReadAll()
	m.must(err)
	if rows := len(lines) - 1; rows != len(m.changes)+len(m.gaps) {
		m.t.Errorf("the CSV has %d rows, for %d changes and %d gaps", rows, len(m.changes), len(m.gaps))
	}
}

func (m *month) compare(how string, want totals, text string) {
	var got struct {
		Changes []row  `json:"changes"`
		Gaps    []gap  `json:"gaps"`
		Totals  totals `json:"totals"`
	}
	m.decode(text, &got)
	rows := map[string]row{}
	for i, r := range got.Changes {
		rows[r.Commit] = r
		if i > 0 && len(r.Exceptions) > 0 && len(got.Changes[i-1].Exceptions) == 0 {
			m.t.Errorf("%s, the row of %s has exceptions and follows one with none", how, r.Commit)
		}
	}
	for _, c := range m.changes {
		if r := rows[c.Commit]; r.text() != c.text() {
			m.t.Errorf("%s, the row of %s is\n  %s\nin place of\n  %s", how, c.what, r.text(), c.text())
		}
		delete(rows, c.Commit)
	}
	if len(rows) > 0 || len(got.Changes) != len(m.changes) {
		m.t.Errorf("%s, there are %d rows for %d changes; these never happened: %+v", how, len(got.Changes), len(m.changes), rows)
	}
	if !slices.Equal(got.Gaps, m.gaps) {
		m.t.Errorf("%s, the gaps are %v in place of %v", how, got.Gaps, m.gaps)
	}
	if got.Totals != want {
		m.t.Errorf("%s, the totals are %+v in place of %+v", how, got.Totals, want)
	}
}

// saveKeys keeps the control plane's keys in the admin's folder, as an auditor would.
func (m *month) saveKeys() {
	answer, err := http.Get(m.api + "/.well-known/kiwi-signing-keys.json")
	m.must(err)
	defer answer.Body.Close()
	keys, err := io.ReadAll(answer.Body)
	m.must(err)
	m.must(os.WriteFile(filepath.Join(m.admin.dir, "keys.json"), keys, 0o600))
}
