package witness

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/countersign/countersign/daemon/internal/audit"
)

const (
	// batchSize heads are held at a time, and the log is walked once for each batch.
	batchSize = 100_000
	// maxListed is how many lost heads a report names.
	maxListed = 10
)

// CompareOptions say which log to compare, and with what.
type CompareOptions struct {
	// Dir holds the log.
	Dir   string
	Heads HeadSource
	// Registry, unless nil, gives the registry's digest, or "" if there is none.
	// The registry must not change until release is called.
	Registry func() (digest string, release func(), err error)
	// AcceptLoss, unless 0, is the chain seq of a record that the log still matches.
	// What was lost or acknowledged before that record is reported, and fails nothing.
	AcceptLoss int64

	batch int
}

// A Comparison is what [Compare] found. The log agrees with the chain when Problems is empty.
type Comparison struct {
	Log audit.Report `json:"-"`
	// Heads counts the sealed heads, by host. Newest is the last to be sealed.
	Heads  map[string]int64 `json:"heads"`
	Newest Head             `json:"newest,omitzero"`
	// Through is the furthest head that the log holds, and Unanchored counts the events after it.
	Through    Head  `json:"through,omitzero"`
	Unanchored int64 `json:"unanchored"`
	// Lost are the heads that the log doesn't hold, apart from those that AcceptLoss covers.
	Lost     Losses `json:"lost"`
	Accepted Losses `json:"accepted"`
	// Registry says what was found of the registry, unless that is one of the Problems.
	Registry string   `json:"registry,omitzero"`
	Problems []string `json:"problems"`
	// Resume, unless 0, is the AcceptLoss that would cover every loss so far.
	Resume int64 `json:"resume,omitzero"`
}

// Losses counts sealed heads that a log doesn't hold, and names the first to be sealed.
type Losses struct {
	Count int64  `json:"count"`
	First []Head `json:"first"`
}

func (l *Losses) add(h Head) {
	l.Count++
	at, _ := slices.BinarySearchFunc(l.First, h, func(a, b Head) int { return cmp.Compare(a.Seq, b.Seq) })
	l.First = slices.Insert(l.First, at, h)
	l.First = l.First[:min(len(l.First), maxListed)]
}

// A logLine is a seq and the hex hash of the line that has it.
type logLine struct {
	seq  int64
	hash [2 * sha256.Size]byte
}

func lineOf(h Head) logLine {
	l := logLine{seq: h.AuditSeq}
	copy(l.hash[:], strings.TrimPrefix(h.AuditHead, "sha256:"))
	return l
}

// A comparer counts places from the log's first line, since a broken log's seqs can be anything.
type comparer struct {
	CompareOptions
	Comparison
	waiting []Head
	// The places of Through, Newest, the AcceptLoss record's head and the last acknowledgement.
	through, newest, resumed, acknowledged int64
}

// Compare holds a log to every head that was sealed of it, and a registry to
// that log. An error means that the comparison couldn't be made.
func Compare(o CompareOptions) (Comparison, error) {
	c := comparer{CompareOptions: o}
	c.Comparison.Heads = map[string]int64{}
	err := o.Heads(func(h Head) error {
		c.waiting = append(c.waiting, h)
		if len(c.waiting) < cmp.Or(o.batch, batchSize) {
			return nil
		}
		return c.walk(nil)
	})
	if err != nil {
		return Comparison{}, err
	}
	var registry *registryTrail
	if o.Registry != nil {
		digest, release, err := o.Registry()
		if err != nil {
			return Comparison{}, err
		}
		defer release()
		registry = &registryTrail{digest: digest}
	}
	if err := c.walk(registry); err != nil {
		return Comparison{}, err
	}
	c.Unanchored = c.Log.Events - c.through
	c.judge()
	if registry != nil {
		if verdict, ok := registry.judge(c.through); ok {
			c.Comparison.Registry = verdict
		} else {
			c.Problems = append(c.Problems, verdict)
		}
	}
	return c.Comparison, nil
}

// walk looks for the waiting heads in the log.
func (c *comparer) walk(registry *registryTrail) (err error) {
	places := make(map[logLine]int64, len(c.waiting))
	for _, h := range c.waiting {
		places[lineOf(h)] = 0
	}
	var place int64
	c.Log, err = audit.Verify(c.Dir, audit.Options{Visit: func(seq int64, hash, text []byte) {
		place++
		l := logLine{seq, [2 * sha256.Size]byte(hash)}
		if at, wanted := places[l]; wanted && at == 0 {
			places[l] = place
		}
		if _, ok := audit.Match(text, audit.ActionAcknowledge); ok {
			c.acknowledged = place
		}
		if registry != nil {
			registry.visit(place, text)
		}
	}})
	if err != nil && !errors.Is(err, audit.ErrNoLog) {
		return err
	}
	for _, h := range c.waiting {
		c.settle(h, places[lineOf(h)])
	}
	c.waiting = c.waiting[:0]
	return nil
}

// settle takes in a head and its place in the log, which is 0 if it has none.
func (c *comparer) settle(h Head, place int64) {
	c.Comparison.Heads[h.DaemonID]++
	if h.Seq > c.Newest.Seq {
		c.Newest, c.newest = h, place
	}
	if h.Seq == c.AcceptLoss {
		c.resumed = place
	}
	switch {
	case place > c.through:
		c.Through, c.through = h, place
	case place > 0:
	case h.Seq < c.AcceptLoss:
		c.Accepted.add(h)
	default:
		c.Lost.add(h)
	}
}

func (c *comparer) judge() {
	problem := func(format string, args ...any) { c.Problems = append(c.Problems, fmt.Sprintf(format, args...)) }
	if c.Newest.Seq == 0 {
		problem("the chain holds no head of this host, so nothing vouches for the log; run `countersign sync` on the host")
		return
	}
	if c.AcceptLoss > 0 && c.resumed == 0 {
		problem("the loss before record %d can't be accepted: that record carries no head that the log holds", c.AcceptLoss)
	}
	if c.Lost.Count > 0 {
		cause := "it was rewritten or replaced"
		if c.Log.Events == 0 {
			cause = "it was deleted"
		} else if c.Lost.First[0].AuditSeq > c.Log.LastSeq {
			cause = fmt.Sprintf("it ends at seq %d, so it was cut or replaced, or is a copy older than the chain", c.Log.LastSeq)
		}
		problem("the log lacks %d of its sealed heads: %s", c.Lost.Count, cause)
	}
	if len(c.Log.Breaks) > 0 {
		problem("the log is broken at %v", c.Log.Breaks[0])
	}
	// A head's hash covers earlier lines only back to a break, and whoever can make a break can acknowledge it.
	unvouched := len(c.Log.Acknowledged) > 0 && c.acknowledged > c.resumed
	if unvouched {
		problem("no head vouches for the lines before a break, though it was acknowledged on the host: %v",
			c.Log.Acknowledged[len(c.Log.Acknowledged)-1])
	}
	if (c.Lost.Count > 0 || unvouched) && len(c.Log.Breaks) == 0 && c.newest > 0 && c.newest >= c.acknowledged {
		c.Resume = c.Newest.Seq
	}
}
