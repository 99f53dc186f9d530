package views

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/wire"
)

// Totals fills in what an overview says of jobs, verdicts and revocations, for the UTC days from since up to but not including until.
// Unless it is empty, before is the Next of a list of events.
func (s *Store) Totals(ctx context.Context, org string, since, until time.Time, before string) (wire.Overview, error) {
	var o wire.Overview
	coverage, err := s.read(ctx, totalsView, org, func(state *state) (err error) {
		o, err = readTotals(ctx, state, since, until, before)
		return err
	})
	o.Coverage = coverage
	return o, err
}

func readTotals(ctx context.Context, s *state, since, until time.Time, before string) (wire.Overview, error) {
	o := wire.Overview{Since: since.Format(time.DateOnly), Until: until.Add(-oneDay).Format(time.DateOnly)}
	breakdowns := map[string]*wire.Breakdown{byModel: &o.Models, byRepo: &o.Repos, byOwner: &o.Owners}
	var keys []key
	for part := range breakdowns {
		keys = append(keys, spans(part, since, until)...)
	}
	for day := since; day.Before(until); day = day.Add(oneDay) {
		keys = append(keys, daysKey(day))
	}
	err := s.load(ctx, keys...)
	if err == nil {
		err = readDays(ctx, s, since, until, &o)
	}
	if err != nil {
		return o, err
	}
	for part, breakdown := range breakdowns {
		*breakdown, err = readBreakdown(ctx, s, part, since, until)
		if err != nil {
			return o, err
		}
	}
	end := until.Format(time.DateOnly)
	for part, events := range map[string]*wire.Events{gatePart: &o.FailedGates, revocationPart: &o.Revocations} {
		if err := readEvents(ctx, s, part, o.Since, min(cmp.Or(before, end), end), events); err != nil {
			return o, err
		}
	}
	return o, nil
}

// spans covers a period with whole months, and with days at its ends: a year takes at most 42 items.
func spans(part string, since, until time.Time) (keys []key) {
	for day := since; day.Before(until); {
		if next := day.AddDate(0, 1, 0); day.Day() == 1 && !next.After(until) {
			keys = append(keys, key{part, day.Format(monthFormat)})
			day = next
			continue
		}
		keys = append(keys, key{part, day.Format(time.DateOnly)})
		day = day.Add(oneDay)
	}
	return keys
}

func readDays(ctx context.Context, s *state, since, until time.Time, o *wire.Overview) error {
	for day := since; day.Before(until); day = day.Add(oneDay) {
		month, err := get[daysItem](ctx, s, daysKey(day))
		if err != nil {
			return err
		}
		totals := wire.DayTotals{Day: day.Format(time.DateOnly)}
		if month != nil && (*month)[totals.Day] != nil {
			item := (*month)[totals.Day]
			totals.JobTotals = item.JobTotals
			o.FailedGates.Count += item.FailedGates
			o.Revocations.Count += item.Revocations
		}
		addTotals(&o.Jobs, totals.JobTotals)
		o.Days = append(o.Days, totals)
	}
	return nil
}

func readBreakdown(ctx context.Context, s *state, part string, since, until time.Time) (wire.Breakdown, error) {
	var b wire.Breakdown
	sums := map[string]wire.NamedSpend{}
	for _, k := range spans(part, since, until) {
		item, err := get[namesItem](ctx, s, k)
		if err != nil {
			return b, err
		}
		if item == nil {
			continue
		}
		for name, spend := range item.Named {
			sum := wire.NamedSpend{Name: name, Spend: sums[name].Spend}
			addSpend(&sum.Spend, spend)
			sums[name] = sum
		}
		addSpend(&b.Other, item.Odd)
		addSpend(&b.Other, item.Overflow)
		b.Partial = b.Partial || item.Overflow.Jobs > 0
	}
	b.Unknown = sums[""].Spend
	delete(sums, "")
	if part == byOwner {
		joinLogins(sums)
	}
	named := slices.SortedFunc(maps.Values(sums), func(a, b wire.NamedSpend) int {
		return cmp.Or(cmp.Compare(b.USD.Or(0), a.USD.Or(0)), cmp.Compare(b.Jobs, a.Jobs), cmp.Compare(a.Name, b.Name))
	})
	b.Top = named[:min(len(named), wire.MaxOverviewNames)]
	for _, rest := range named[len(b.Top):] {
		addSpend(&b.Other, rest.Spend)
	}
	return b, nil
}

// joinLogins counts "gh:ana" under "ana" if there are both, since the filter for "ana" lists the jobs of both.
func joinLogins(owners map[string]wire.NamedSpend) {
	for _, name := range slices.Sorted(maps.Keys(owners)) {
		sum, kept := owners[name]
		if login, both := owners["gh:"+name]; kept && both {
			addSpend(&sum.Spend, login.Spend)
			owners[name] = sum
			delete(owners, login.Name)
		}
	}
}

// readEvents lists those whose keys lie from first up to but not including end.
func readEvents(ctx context.Context, s *state, part, first, end string, events *wire.Events) error {
	if events.Count == 0 {
		return nil
	}
	keys, err := s.keys(ctx, part, table.Query{After: end, Descending: true, Limit: wire.MaxOverviewEvents + 1})
	if err != nil {
		return err
	}
	keys = slices.DeleteFunc(keys, func(k key) bool { return k.sk < first })
	if len(keys) > wire.MaxOverviewEvents {
		keys = keys[:wire.MaxOverviewEvents]
		events.Next = keys[len(keys)-1].sk
	}
	for _, k := range keys {
		event, err := get[wire.Event](ctx, s, k)
		if err != nil {
			return err
		}
		events.Items = append(events.Items, *event)
	}
	return nil
}
