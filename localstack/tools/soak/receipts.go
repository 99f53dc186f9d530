package main

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/shared/record"
)

// receipts holds what the hosts and GitHub sent and were told, by record id, [mergeOf] or [eventOf].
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
			if r == nil || o.State != sealed && o.State != accepted && o.State != spooled {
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
	asMerge = "merge"
	asEvent = "event"
)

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
	for _, l := range chain {
		if l.Ver == record.VerMerge {
			l.RecordID = mergeOf(l.JobID) // so a second link under another id is a double too
		}
		if l.Ver == record.VerForge {
			l.RecordID = eventOf(l.Event, cmp.Or(l.PullRequest.Head, l.Push.After))
		}
		r := rs.byID[l.RecordID]
		earlier, twice := found[l.RecordID]
		found[l.RecordID] = l
		var fault string
		switch {
		case twice:
			fault = fmt.Sprint("is doubled: it is also at seq ", earlier.Seq)
		case l.Ver == record.VerAnchor, l.Ver == record.VerAdmin:
		case r == nil || r.org != o:
			fault = "was never sent to this org"
		case slices.ContainsFunc(r.places, func(p place) bool { return p != place{l.Seq, l.hash} }):
			fault = fmt.Sprint("was acknowledged as ", r.places)
		case l.Ver == record.VerMerge && (l.OriginalRecordHash != found[record.ExecutionID(r.job.id)].hash || l.PRURL != r.job.pull.url()):
			fault = "links another job or pull request"
		case l.Ver == record.VerForge && l.Repo != r.job.pull.repo:
			fault = "names another repository"
		case l.Ver == record.VerExecution && l.Intent.Task != r.job.task:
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
