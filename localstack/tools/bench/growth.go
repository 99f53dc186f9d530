package main

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

const (
	// flat is the most that a call may grow: a proof and a B-tree are both twice as deep.
	flat = 3
	// busiest is the sample org's repository with the most history.
	busiest     = "github.com/acme/shop"
	pullCommits = 50
	apiTurns    = 101
)

// A member is a host of a sample org, with a log as long as the org's chain.
type member struct {
	*bench
	*plane
	// admin makes calls with the org's admin token.
	admin *plane
	// unasked are jobs from all over the chain.
	unasked []string
}

// growth times the same work in a large org and a small one, by turns. It adds a few hundred records to each.
func growth(b *bench) {
	inScratch(b.bin, func(other *bench) {
		largeOrg, smallOrg := b.sampleOrg(1_000_000), other.sampleOrg(1000)
		big, little := b.serveFolder(largeOrg), other.serveFolder(smallOrg)
		defer big.stop()
		defer little.stop()
		large, small := b.join(big, 1_000_000), other.join(little, 1000)
		compare := func(work string, turns int, target float64, do func(*member)) {
			ours, base := medians(turns, timeOf(func() { do(large) }), timeOf(func() { do(small) }))
			atMost("1,000,000 "+work, ours, "at 1,000,", base, target)
		}
		compare("records: one job", apiTurns, flat, func(m *member) { m.admin.get("jobs/" + m.nextJob() + "/record") })
		compare("records: a bundle", apiTurns, flat, func(m *member) { m.admin.get("jobs/" + m.nextJob() + "/bundle") })
		compare("records: the newest page", apiTurns, flat, func(m *member) { m.admin.get("records?order=desc&limit=50&repo=" + busiest) })

		const terms = " --keys ../keys.json --guard true --allow-integrity unconfigured --org demo"
		compare("records: `check --pr` of 50 commits", 7, 2, func(m *member) {
			m.sh("cd repo; countersign check --pr base..HEAD --pr-url https://" + busiest + "/pull/999999999" + terms + " > ../verdict")
			m.expect("verdict", " agent ", pullCommits)
		})
		compare("records: `check`", 7, flat, func(m *member) { m.sh("cd repo; countersign check" + terms) })
		for _, command := range []string{"show HEAD", "jobs --outcome passed", "sync", "test --guard true"} {
			compare("records: `"+command+"`", 7, flat, func(m *member) { m.sh("cd repo; countersign " + command) })
		}
		// Last, since this host keeps no copy of these, and its next sync would raise an alarm.
		compare("records: one append", apiTurns, flat, func(m *member) { check(m.post(m.attestation())) })

		for _, command := range []string{"tail", "append"} {
			compare("audit lines: `audit "+command+"` as a process", 31, flat, func(m *member) {
				cmd := m.command("countersign", "audit", command)
				cmd.Stdin = strings.NewReader(event)
				timed(cmd)
			})
		}
	})
}

// join gives the host its log, and a branch with a job for each commit.
func (b *bench) join(p *plane, size int) *member {
	m := &member{bench: b, plane: p, admin: &plane{client: p.client, host: &enrolment{APIURL: p.host.APIURL}}}
	for _, variable := range b.env {
		if token, ok := strings.CutPrefix(variable, "KIWI_TOKEN="); ok {
			m.admin.host.Token = token
		}
	}
	for len(m.unasked) < 2*(apiTurns+1) {
		var page wire.Page
		check(json.Unmarshal(m.admin.get(fmt.Sprint("records?limit=1&after=", 1+rand.N(size))), &page))
		var r record.Record
		if len(page.Records) > 0 && json.Unmarshal(page.Records[0], &r) == nil && r.Ver == record.VerExecution {
			m.unasked = append(m.unasked, r.JobID)
		}
	}
	b.logEvents(size)
	b.write("keys.json", must(p.host.Keys.MarshalJSON()))
	b.write("repo/host", []byte(p.host.ID)) // or the trees would be those of an earlier run in this org
	b.repository()
	b.sh("git -C repo remote set-url origin https://" + busiest)
	for range pullCommits {
		b.sh("cd repo; countersign run --task t --guard true -- sh -c 'echo $COUNTERSIGN_JOB_ID >> notes'; git commit -qam job")
	}
	b.sh("sync")
	return m
}

func (m *member) nextJob() string {
	id := m.unasked[0]
	m.unasked = m.unasked[1:]
	return id
}

func (p *plane) get(path string) []byte {
	return must(p.call(http.MethodGet, path, "", nil, http.StatusOK))
}

func timeOf(f func()) func() time.Duration {
	return func() time.Duration {
		start := time.Now()
		f()
		return time.Since(start)
	}
}
