package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// compareViews holds each view to what the last export says, worked out without it.
func (o *org) compareViews(ctx context.Context, chain []link) error {
	var jobs []link
	for _, l := range chain {
		if l.Ver == record.VerExecution {
			jobs = append(jobs, l)
		}
	}
	return errors.Join(o.compareJobs(ctx, jobs), o.compareHosts(ctx, jobs), o.compareTotals(ctx, jobs), o.compareChanges(ctx))
}

func (o *org) compareJobs(ctx context.Context, jobs []link) error {
	got, want := map[string]string{}, map[string]string{}
	for _, l := range jobs {
		want[l.JobID] = fmt.Sprint("seq ", l.Seq)
	}
	for path := "jobs?limit=100"; ; {
		var page struct {
			Records []link `json:"records"`
			Next    int64  `json:"next"`
		}
		if err := o.get(ctx, path, &page); err != nil {
			return err
		}
		for _, l := range page.Records {
			got[l.JobID] += fmt.Sprint("seq ", l.Seq)
		}
		if page.Next == 0 {
			return o.difference("jobs", got, want)
		}
		path = fmt.Sprint("jobs?limit=100&before=", page.Next)
	}
}

func (o *org) compareHosts(ctx context.Context, jobs []link) error {
	got, want, counts := map[string]string{}, map[string]string{}, map[string]int{}
	for _, l := range jobs {
		counts[l.Execution.DaemonID]++
		want[l.Execution.DaemonID] = fmt.Sprint(counts[l.Execution.DaemonID], " jobs up to seq ", l.Seq)
	}
	for path := "host-status?show=all"; ; {
		var page wire.HostStatuses
		if err := o.get(ctx, path, &page); err != nil {
			return err
		}
		for _, h := range page.Hosts {
			if h.LastJob != nil {
				got[h.Host.ID] += fmt.Sprint(h.Jobs, " jobs up to seq ", h.LastJob.Seq)
			}
		}
		if page.Next == nil {
			return o.difference("hosts", got, want)
		}
		path = "host-status?show=all&after=" + *page.Next
	}
}

func (o *org) compareTotals(ctx context.Context, jobs []link) error {
	var overview wire.Overview
	if err := o.get(ctx, "overview", &overview); err != nil {
		return err
	}
	return o.difference("totals", map[string]string{"jobs": fmt.Sprint(overview.Jobs.Jobs)}, map[string]string{"jobs": fmt.Sprint(len(jobs))})
}

// compareChanges asks for the rows that an auditor's report from the export has.
func (o *org) compareChanges(ctx context.Context) error {
	type listing struct {
		Changes []object `json:"changes"`
		Next    string   `json:"next"`
	}
	note := func(rows map[string]string, l listing) {
		for _, change := range l.Changes {
			rows[fmt.Sprint("seq ", change["seq"])] += fmt.Sprint(change)
		}
	}
	since := pushTime.AddDate(-1, 0, 0).Format("2006-01-02")
	out, err := o.countersign(ctx, "report", "--format", "json", "--since", since,
		"--from", "chain.jsonl", "--checkpoint", "checkpoint", "--keys", o.firstKeys, "--org", o.name)
	if err != nil {
		return err
	}
	var report listing
	if err := json.Unmarshal([]byte(out), &report); err != nil {
		return err
	}
	got, want := map[string]string{}, map[string]string{}
	note(want, report)
	for query := (url.Values{"since": {since}}); ; {
		var page listing
		if err := o.get(ctx, "changes?"+query.Encode(), &page); err != nil {
			return err
		}
		note(got, page)
		if page.Next == "" {
			o.changes = len(got)
			return o.difference("changes", got, want)
		}
		query.Set("before", page.Next)
	}
}

// difference names the first row in which a view is not as its chain.
func (o *org) difference(view string, got, want map[string]string) error {
	for _, row := range slices.Concat(slices.Sorted(maps.Keys(want)), slices.Sorted(maps.Keys(got))) {
		if got[row] != want[row] {
			return fmt.Errorf("the %s view of %s has %q for %s, and the chain has %q", view, o.name, got[row], row, want[row])
		}
	}
	return nil
}

func (o *org) get(ctx context.Context, path string, into any) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, o.url+"/api/v1/"+path, nil)
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "Bearer "+o.readToken)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode != http.StatusOK {
		return errors.Join(err, fmt.Errorf("%s of %s: %s: %s", path, o.name, resp.Status, body))
	}
	return json.Unmarshal(body, into)
}
