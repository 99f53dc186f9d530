package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/record"
)

// A link is what the check reads of a record of any kind.
type link struct {
	record.Header
	JobID  string `json:"job_id"`
	Intent struct {
		Task string `json:"task"`
	} `json:"intent"`
	OriginalRecordHash string `json:"original_record_hash"`
	PRURL              string `json:"pr_url"`
	Execution          struct {
		DaemonID string `json:"daemon_id"`
	} `json:"execution"`

	Subject struct {
		Files record.Fact[[]string] `json:"files_touched"`
	} `json:"subject"`

	Event       string `json:"event"`
	Repo        string `json:"repo"`
	PullRequest struct {
		Head string `json:"head"`
	} `json:"pull_request"`
	Push struct {
		After string `json:"after"`
	} `json:"push"`

	Action string  `json:"action"`
	Token  subject `json:"token"`
	Invite subject `json:"invite"`
	Host   subject `json:"host"`

	hash string
}

type subject struct {
	ID       string `json:"id"`
	DaemonID string `json:"daemon_id"`
}

// mostFindings keeps a failure readable.
const mostFindings = 10

// check ends the faults, and returns how many records the chains hold. It runs on
// the shipped control plane. Hosts may empty their spools, but send nothing again
// that was delivered: sealing that is up to the sweep.
func (w *world) check(ctx context.Context) (chained int, err error) {
	w.plane.kill()
	if err := w.plane.start(ctx, shippedPlane); err != nil {
		return 0, err
	}
	findings := w.onEachHost(func(h *host) error {
		out, err := h.countersign(ctx, "sync", "--json")
		return errors.Join(err, w.receipts.read([]byte(out)))
	})
	deadline := time.Now().Add(w.settle)
	for _, o := range w.allOrgs {
		chain, differences, err := w.settled(ctx, o, deadline)
		if err != nil {
			return 0, errors.Join(append(findings, err)...)
		}
		findings = append(findings, differences[:min(len(differences), mostFindings)]...)
		findings, chained = append(findings, o.verify(ctx, chain), o.compareViews(ctx, chain)), chained+len(chain)
	}
	return chained, errors.Join(append(findings, w.onEachHost(func(h *host) error { return h.verify(ctx) })...)...)
}

func (w *world) onEachHost(do func(*host) error) (errs []error) {
	for _, h := range w.allHosts {
		errs = append(errs, do(h))
	}
	return errs
}

// settled exports an org's chain until it matches the receipts, or time is up.
func (w *world) settled(ctx context.Context, o *org, deadline time.Time) (chain []link, differences []error, err error) {
	for {
		if chain, err = o.export(ctx); err != nil {
			return nil, nil, err
		}
		differences = append(w.receipts.compare(o, chain), o.actions.compare(o, chain)...)
		if len(differences) == 0 || time.Now().After(deadline) || !table.Sleep(ctx, time.Second) {
			return chain, differences, nil
		}
	}
}

func (o *org) export(ctx context.Context) (chain []link, err error) {
	text, err := o.save(ctx, "chain.jsonl", "export", "--save-checkpoint", "checkpoint")
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(text) {
		var l link
		doc, err := canon.Parse([]byte(line))
		if err := errors.Join(err, json.Unmarshal([]byte(line), &l)); err != nil {
			return nil, fmt.Errorf("line %d of %s: %w", len(chain)+1, o.path("chain.jsonl"), err)
		}
		l.hash = record.Hash(doc)
		chain = append(chain, l)
	}
	return chain, nil
}

// verify checks the last export as an auditor would.
func (o *org) verify(ctx context.Context, chain []link) error {
	if _, err := o.save(ctx, "hosts.json", "org", "hosts", "list", "--keys"); err != nil {
		return err
	}
	out, err := o.countersign(ctx, "verify", "chain.jsonl", "--json", "--keys", o.firstKeys,
		"--org", o.name, "--hosts", "hosts.json", "--checkpoint", "checkpoint", "--accept-doubt", fmt.Sprint(len(chain)))
	if err != nil {
		return err
	}
	var verdict struct {
		LastSeq int `json:"last_seq"`
		counts
	}
	if err := json.Unmarshal([]byte(out), &verdict); err != nil || verdict.LastSeq != len(chain) {
		return fmt.Errorf("the verdict on %s does not cover its %d records: %s", o.name, len(chain), out)
	}
	if want := o.actions.truth(chain); verdict.counts != want {
		return fmt.Errorf("the verdict on %s counts %+v, and the truth is %+v", o.name, verdict.counts, want)
	}
	o.inDoubt = verdict.InDoubt
	return nil
}

// verify has the host prove what it was told, and holds its log to its own records and to the whole chain.
func (h *host) verify(ctx context.Context) error {
	_, witnessErr := h.countersign(ctx, "sync")
	_, ownErr := h.countersign(ctx, "audit", "verify", "--anchored")
	_, logErr := h.with("KIWI_TOKEN="+h.org.readToken).countersign(ctx, "audit", "verify", "--anchored")
	return errors.Join(witnessErr, ownErr, logErr)
}
