package views

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/search"
	"github.com/countersign/countersign/shared/wire"
)

// The totals view's items. A record belongs to the UTC day on which it was sealed.
//
//	part                 sk                       value
//	days                 month                    a dayItem for each of its days
//	model, repo, owner   month, or day            a namesItem
//	gate, revocation     day-seq                  a wire.Event
//	session              sha256(host, session)    a sessionItem
var totalsView = &view{name: "totals.1", fold: foldTotals}

const (
	monthFormat = "2006-01"
	oneDay      = 24 * time.Hour

	byModel        = "model"
	byRepo         = "repo"
	byOwner        = "owner"
	gatePart       = "gate"
	revocationPart = "revocation"

	// With these a namesItem stays under 350 KB, even if JSON doubles each byte of each name.
	maxNamesKept  = 500
	maxNameLength = 256
)

type dayItem struct {
	wire.JobTotals `json:",inline"`
	FailedGates    int `json:"failed_gates,omitzero"`
	Revocations    int `json:"revocations,omitzero"`
}

type daysItem map[string]*dayItem

type namesItem struct {
	// Named has "" for the jobs that give no name.
	Named map[string]wire.Spend `json:"named"`
	// Odd is of names that are too long or not printable, and Overflow of those that came when Named was full.
	Odd      wire.Spend `json:"odd,omitzero"`
	Overflow wire.Spend `json:"overflow,omitzero"`
}

func daysKey(day time.Time) key { return key{"days", day.Format(monthFormat)} }

func eventKey(part string, r Record) key {
	return key{part, fmt.Sprintf("%s-%019d", r.SealedAt.Format(time.DateOnly), r.Seq)}
}

func foldTotals(ctx context.Context, s *state, records []Record) error {
	var keys []key
	for i, r := range records {
		if i == 0 || !r.SealedAt.Truncate(oneDay).Equal(records[i-1].SealedAt.Truncate(oneDay)) {
			keys = append(keys, daysKey(r.SealedAt))
			for _, part := range []string{byModel, byRepo, byOwner} {
				keys = append(keys, namesKeys(part, r.SealedAt)...)
			}
		}
		if r.Job != nil && sessionKey(r.Job) != (key{}) {
			keys = append(keys, sessionKey(r.Job))
		}
		if part, _ := eventOf(r); part != "" {
			keys = append(keys, eventKey(part, r))
		}
	}
	if err := s.load(ctx, keys...); err != nil {
		return err
	}
	for _, r := range records {
		count := countEvent
		if r.Job != nil {
			count = countJob
		}
		if err := count(ctx, s, r); err != nil {
			return err
		}
	}
	return nil
}

func namesKeys(part string, day time.Time) []key {
	return []key{{part, day.Format(time.DateOnly)}, {part, day.Format(monthFormat)}}
}

func editDay(ctx context.Context, s *state, at time.Time) (*dayItem, error) {
	days, err := edit[daysItem](ctx, s, daysKey(at))
	if err != nil {
		return nil, err
	}
	if *days == nil {
		*days = daysItem{}
	}
	date := at.Format(time.DateOnly)
	if (*days)[date] == nil {
		(*days)[date] = new(dayItem)
	}
	return (*days)[date], nil
}

func countJob(ctx context.Context, s *state, r Record) error {
	total, models := spendOf(r.Job)
	if err := settleSession(ctx, s, r.Job, &total, models); err != nil {
		return err
	}
	day, err := editDay(ctx, s, r.SealedAt)
	if err != nil {
		return err
	}
	addTotals(&day.JobTotals, totalsOf(r.Job, total))

	for part, spends := range map[string][]wire.NamedSpend{
		byModel: models,
		byRepo:  {{Name: nameOf(r.Job.Subject.Repo), Spend: total}},
		byOwner: {{Name: nameOf(r.Job.Execution.Owner), Spend: total}},
	} {
		for _, k := range namesKeys(part, r.SealedAt) {
			names, err := edit[namesItem](ctx, s, k)
			if err != nil {
				return err
			}
			for _, spend := range spends {
				names.add(spend)
			}
		}
	}
	return nil
}

// nameOf gives one name to the spellings that the jobs' filters take for one, and "" to those that "unknown" selects.
func nameOf(fact record.Text) string {
	if name := search.Plain(fact.String()); name != record.Unknown {
		return name
	}
	return ""
}

func totalsOf(job *record.Record, spend wire.Spend) wire.JobTotals {
	result := job.Result()
	count := func(outcome string) int {
		if result.Is(outcome) {
			return 1
		}
		return 0
	}
	return wire.JobTotals{
		Spend: spend, Failed: count(record.JobFailed), SuiteChanged: count(record.JobSuiteChanged), Refused: count(record.JobRefused),
	}
}

func (n *namesItem) add(spend wire.NamedSpend) {
	sum, have := n.Named[spend.Name]
	switch {
	case len(spend.Name) > maxNameLength || strings.ContainsFunc(spend.Name, unicode.IsControl):
		addSpend(&n.Odd, spend.Spend)
	case !have && spend.Name != "" && len(n.Named) >= maxNamesKept:
		addSpend(&n.Overflow, spend.Spend)
	case n.Named == nil:
		n.Named = map[string]wire.Spend{spend.Name: spend.Spend}
	default:
		addSpend(&sum, spend.Spend)
		n.Named[spend.Name] = sum
	}
}

// eventOf returns the part in which a record is listed, or "".
func eventOf(r Record) (part string, event wire.Event) {
	event = wire.Event{Seq: r.Seq, SealedAt: r.SealedAt}
	switch {
	case r.Verdict != nil && record.Is(r.Verdict.OK, false):
		event.Subject = r.Verdict.PRURL.Or(r.Verdict.Head.Or(""))
		event.Host = r.Verdict.Execution.DaemonID.Or("")
		for _, p := range r.Verdict.Problems.Or(nil) {
			if !p.CuredBy.IsKnown() && !slices.Contains(event.Problems, p.Code) {
				event.Problems = append(event.Problems, p.Code)
			}
		}
		return gatePart, event
	case r.Admin != nil && r.Admin.Revocation.IsKnown() && r.Admin.Doubts(r.Seq):
		event.Subject = "invite " + r.Admin.Invite.Or(record.Invite{}).ID
		if host, ok := r.Admin.Host.Get(); ok {
			event.Subject = "host " + host.Name.Or(host.DaemonID)
			event.Host = host.DaemonID
		}
		return revocationPart, event
	}
	return "", event
}

func countEvent(ctx context.Context, s *state, r Record) error {
	part, event := eventOf(r)
	if part == "" {
		return nil
	}
	day, err := editDay(ctx, s, r.SealedAt)
	if err != nil {
		return err
	}
	if part == gatePart {
		day.FailedGates++
	} else {
		day.Revocations++
	}
	item, err := edit[wire.Event](ctx, s, eventKey(part, r))
	if err == nil {
		*item = event
	}
	return err
}
