package main

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/shared/record"
)

// receipts holds what the hosts and GitHub sent and were told, by record id, [mergeOf], [eventOf], [turnOf] or [verdictOf].
type receipts struct {
	mu   sync.Mutex
	byID map[string]*receipt
	// first counts acknowledgements by what each first said.
	first map[string]int
	count int
}

type receipt struct {
	org *org
	job job
	// state is empty until it is acknowledged.
	state state
	// places holds every seq and hash that it was said to have.
	places []place
}

// An outcome is what attest, run and sync print of a job under --json.
type outcome struct {
	JobID      string `json:"job_id"`
	State      state  `json:"state"`
	Seq        int64  `json:"seq"`
	RecordHash string `json:"record_hash"`
	Reason     string `json:"reason"`
}

type state string

// The states in which a record is safe.
const (
	sealed   state = "sealed"
	accepted state = "accepted"
	spooled  state = "spooled"
)

func (s state) isSafe() bool { return s == sealed || s == accepted || s == spooled }

type place struct {
	seq  int64
	hash string
}

func newReceipts() *receipts { return &receipts{byID: map[string]*receipt{}, first: map[string]int{}} }

func (rs *receipts) made(o *org, j job) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.byID[record.ExecutionID(j.id)] = &receipt{org: o, job: j}
}

func (rs *receipts) acknowledge(r *receipt, state state, as string) {
	if r.state == "" {
		rs.first[as]++
		rs.count++
	}
	r.state = state
}

// read takes the outcomes in the JSON lines of attest, run or sync.
func (rs *receipts) read(lines []byte) error {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for line := range bytes.Lines(lines) {
		var printed struct {
			outcome
			Jobs []outcome `json:"jobs"`
		}
		if err := json.Unmarshal(line, &printed); err != nil {
			return fmt.Errorf("%w in %q", err, line)
		}
		if printed.JobID != "" {
			printed.Jobs = append(printed.Jobs, printed.outcome)
		}
		for _, o := range printed.Jobs {
			r := rs.byID[record.ExecutionID(o.JobID)]
			if r == nil && o.State.isSafe() && (isTurn(o.JobID) || strings.HasPrefix(o.JobID, "@vdt_")) {
				continue // the host chose its id, so it is known by another name
			}
			if r == nil || !o.State.isSafe() {
				return fmt.Errorf("no fault explains this outcome: %+v", o)
			}
			rs.acknowledge(r, o.State, string(o.State))
			if o.State == sealed {
				r.places = append(r.places, place{o.Seq, o.RecordHash})
			}
		}
	}
	return nil
}

const (
	asMerge   = "merge"
	asEvent   = "event"
	asTurn    = "turn"
	asVerdict = "verdict"
)

func isTurn(jobID string) bool      { return strings.HasPrefix(jobID, "turn-") }
func turnOf(file string) string     { return "the turn that wrote " + file }
func verdictOf(prURL string) string { return "the verdict on " + prURL }

// sent notes a record that may reach the chain, once.
func (rs *receipts) sent(o *org, id, repo string) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.byID[id] = &receipt{org: o, job: job{pull: &pull{repo: repo}}}
}

// promised notes that one which was sent must reach it.
func (rs *receipts) promised(id, as string) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.acknowledge(rs.byID[id], accepted, as)
}

// asSent gives each link the name of its receipt. A turn counts once for each of its files.
func asSent(chain []link) (named []link) {
	for _, l := range chain {
		names := []string{l.RecordID}
		switch {
		case l.Ver == record.VerMerge && !isTurn(l.JobID):
			names = []string{mergeOf(l.JobID)} // so a second link under another id is a double too
		case l.Ver == record.VerForge:
			names = []string{eventOf(l.Event, cmp.Or(l.PullRequest.Head, l.Push.After))}
		case l.Ver == record.VerVerdict:
			names = []string{verdictOf(l.PRURL)}
		case l.Ver == record.VerExecution && isTurn(l.JobID):
			names = nil
			for _, file := range l.Subject.Files.Or(nil) {
				names = append(names, turnOf(file))
			}
		}
		for _, l.RecordID = range names {
			named = append(named, l)
		}
	}
	return named
}

func mergeOf(jobID string) string { return "the merge of " + jobID }

// eventOf names a forge record by its pull request's last commit.
func eventOf(event, head string) string { return "the " + event + " event of " + head }

// delivered notes one of GitHub's events. A merge promises its job's link as well as its own record.
func (rs *receipts) delivered(j job, event string, recorded bool) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	promised := map[string]string{eventOf(event, j.pull.head()): asEvent}
	if event == record.EventMerge {
		promised[mergeOf(j.id)] = asMerge
	}
	for id, as := range promised {
		if rs.byID[id] == nil {
			rs.byID[id] = &receipt{org: rs.byID[record.ExecutionID(j.id)].org, job: j}
		}
		if recorded {
			rs.acknowledge(rs.byID[id], accepted, as)
		}
	}
}

func (rs *receipts) stateOf(jobID string) state {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	return rs.byID[record.ExecutionID(jobID)].state
}

func (rs *receipts) acknowledged() int {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	return rs.count
}

// compare returns each way in which an org's chain differs from what was sent and acknowledged.
func (rs *receipts) compare(o *org, chain []link) (faults []error) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	found := map[string]link{}
	for _, l := range asSent(chain) {
		r := rs.byID[l.RecordID]
		earlier, twice := found[l.RecordID]
		found[l.RecordID] = l
		var fault string
		switch {
		case twice:
			fault = fmt.Sprint("is doubled: it is also at seq ", earlier.Seq)
		case l.Ver == record.VerAnchor, l.Ver == record.VerAdmin, l.Ver == record.VerMerge && isTurn(l.JobID):
		case r == nil || r.org != o:
			fault = "was never sent to this org"
		case slices.ContainsFunc(r.places, func(p place) bool { return p != place{l.Seq, l.hash} }):
			fault = fmt.Sprint("was acknowledged as ", r.places)
		case l.Ver == record.VerMerge && (l.OriginalRecordHash != found[record.ExecutionID(r.job.id)].hash || l.PRURL != r.job.pull.url()):
			fault = "links another job or pull request"
		case (l.Ver == record.VerForge || l.Ver == record.VerVerdict) && l.Repo != r.job.pull.repo:
			fault = "names another repository"
		case l.Ver == record.VerExecution && !isTurn(l.JobID) && l.Intent.Task != r.job.task:
			fault = "holds another task"
		}
		if fault != "" {
			faults = append(faults, fmt.Errorf("%s at seq %d of %s %s", l.RecordID, l.Seq, o.name, fault))
		}
	}
	for _, id := range slices.Sorted(maps.Keys(rs.byID)) {
		if _, ok := found[id]; !ok && rs.byID[id].org == o && rs.byID[id].state != "" {
			faults = append(faults, fmt.Errorf("%s is lost: it was %s, and is not in the chain of %s", id, rs.byID[id].state, o.name))
		}
	}
	return faults
}
