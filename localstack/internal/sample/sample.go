// Package sample makes up an org with months of history, for tests, screenshots and benchmarks.
// It goes through the real ledger and tenant store under a clock of its own, so the chain verifies.
package sample

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/signer"
	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/functions/tenant"
	"github.com/countersign/countersign/shared/record"
)

// Options describe the org. A seed fixes what happens in it, but not the ids of its hosts and tokens.
type Options struct {
	Org  string
	Seed uint64
	// Records is about how many the chain gets: the last pull request is finished.
	Records int
	// Days, from 1 to 365, is how long before End the history begins. End defaults to now.
	Days int
	End  time.Time
}

// In a busy org the clock moves in steps of batchTime, and each step's records are sealed together, which is much faster.
const batchTime = 5 * time.Minute

// An org is one being made.
type org struct {
	Options
	*rand.Rand
	chains  *ledger.Ledger
	tenants *tenant.Store

	start, now time.Time
	// made counts records, and ids makes names unique.
	made, ids int
	// drafts wait to be sealed, and links wait for the hashes of their jobs among those.
	drafts []func() (ledger.Entry, error)
	links  []link

	hosts        []*host
	gate         *host
	runnerInvite string
	repos        []repo
}

// Write creates the org in t, and returns its first admin token.
func Write(ctx context.Context, t table.Table, ring signer.Ring, options Options) (token string, err error) {
	if options.Records < 1 || options.Days < 1 || options.Days > 365 {
		return "", errors.New("a sample org needs at least one record, and from 1 to 365 days")
	}
	options.End = cmp.Or(options.End, time.Now())
	o := &org{Options: options, Rand: rand.New(rand.NewPCG(options.Seed, 0)), repos: newRepos()}
	o.start = o.End.AddDate(0, 0, -o.Days)
	o.now = o.start
	o.chains = ledger.New(t, ring, slog.New(slog.DiscardHandler))
	o.tenants = tenant.New(t, o.chains)
	o.chains.Now = func() time.Time { return o.now }
	o.tenants.Now = o.chains.Now
	admin, err := o.tenants.CreateOrg(ctx, o.Org)
	if err != nil {
		return "", err
	}
	o.tenants = o.tenants.As(record.Actor{Kind: record.ByToken, ID: text(admin.ID)})
	return admin.Secret, o.live(ctx)
}

func (o *org) live(ctx context.Context) error {
	for _, stage := range []struct {
		first        func(context.Context) error
		untilPercent int
	}{{o.enrolTeam, 40}, {o.retireHost, 70}, {o.loseLaptop, 100}} {
		err := stage.first(ctx)
		for err == nil && o.made < o.Records*stage.untilPercent/100 {
			err = o.work(ctx)
		}
		if err := cmp.Or(err, o.flush(ctx)); err != nil {
			return err
		}
	}
	// So that one host always has a failure that stands.
	o.job(o.hosts[0], &o.repos[0], refused)
	return o.flush(ctx)
}

// work does the next thing that happens in the org.
func (o *org) work(ctx context.Context) error {
	due := o.start.Add(o.pace() * time.Duration(o.made))
	if !o.busy() || due.Sub(o.now) >= batchTime {
		if err := o.flush(ctx); err != nil {
			return err
		}
		o.now = due
	}
	h, r := pick(o, o.hosts), &o.repos[min(o.IntN(len(o.repos)), o.IntN(len(o.repos)))]
	switch n := o.IntN(100); {
	case n < 40:
		o.pullRequest(r, o.job(h, r, o.ending()))
	case n < 55:
		o.pullRequest(r, o.session(h, r)...)
	case n < 67:
		o.pullRequest(r)
	case n < 72:
		o.push(r, o.commit(), o.tick(), n == 71)
	case n < 75:
		runner, err := o.enrolRunner(ctx)
		if err != nil {
			return err
		}
		o.job(runner, r, o.ending())
	default:
		o.job(h, r, pick(o, endings))
	}
	return nil
}

// pace is the mean time between two records.
func (o *org) pace() time.Duration { return o.End.Sub(o.start) / time.Duration(o.Records+20) }

func (o *org) busy() bool { return o.pace() < batchTime }

// tick moves the clock on to the next record, and returns its time.
func (o *org) tick() record.Text {
	if !o.busy() {
		o.now = o.now.Add(min(o.pace()/2, time.Duration(30+o.IntN(400))*time.Second))
	}
	return text(record.Timestamp(o.now))
}

func (o *org) add(draft func() (ledger.Entry, error)) {
	o.drafts = append(o.drafts, draft)
	o.made++
}

// flush seals the drafts, and then the links to the jobs among them.
func (o *org) flush(ctx context.Context) error {
	entries := make([]ledger.Entry, len(o.drafts))
	var signing errgroup.Group
	signing.SetLimit(runtime.GOMAXPROCS(0))
	for i, draft := range o.drafts {
		signing.Go(func() (err error) {
			entries[i], err = draft()
			return err
		})
	}
	if err := signing.Wait(); err != nil {
		return err
	}
	links := o.links
	o.drafts, o.links = nil, nil
	if len(entries) == 0 {
		return nil
	}
	results := o.chains.Append(ctx, o.Org, entries...)
	for _, result := range results {
		if result.Sealed == nil {
			return cmp.Or(result.Err, errors.New("a record was left unsealed"))
		}
	}
	for _, l := range links {
		l.OriginalRecordHash = results[l.draft].Sealed.Hash
		o.add(func() (ledger.Entry, error) { return ledger.Merge(l.Merge, l.repo) })
	}
	return o.flush(ctx)
}

// attested takes what a host has signed.
func attested(signed []byte, err error) (ledger.Entry, error) {
	if err != nil {
		return ledger.Entry{}, err
	}
	a, err := record.ParseAttestation(signed)
	if err != nil {
		return ledger.Entry{}, err
	}
	return ledger.Execution(a), nil
}

func (o *org) id() int {
	o.ids++
	return o.ids
}

func (o *org) hex(digits int) string {
	return fmt.Sprintf("%016x%016x%016x%016x", o.Uint64(), o.Uint64(), o.Uint64(), o.Uint64())[:digits]
}

func (o *org) commit() record.Text { return text(o.hex(40)) }
func (o *org) digest() record.Text { return text("sha256:" + o.hex(64)) }

func (o *org) percent(n int) bool { return o.IntN(100) < n }

func pick[T any](o *org, from []T) T { return from[o.IntN(len(from))] }

func text(s string) record.Text { return record.Known(s) }
func count(n int) record.Count  { return record.Known(int64(n)) }
