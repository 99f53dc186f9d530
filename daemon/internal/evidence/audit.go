package evidence

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/countersign/countersign/daemon/internal/host"
	"github.com/countersign/countersign/daemon/internal/integrity"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/daemon/internal/witness"
	"github.com/countersign/countersign/shared/proof"
	"github.com/countersign/countersign/shared/verify"
)

// An AuditQuery says which audit log to hold to the heads that the chain has sealed.
type AuditQuery struct {
	// Copy, unless empty, is a copy of some host's audit folder, in the place of this host's own.
	Copy string
	// Registry is a copy of that host's registry. For a Copy the default is the one beside it, if any.
	Registry string
	// HostIDs are the identities under which the log's host has been enrolled.
	HostIDs []string
	// Trust must name the keys, and the org unless this host is enrolled.
	Trust verify.Options
	// AcceptLoss is that of [witness.CompareOptions].
	AcceptLoss int64
}

// An AuditResult is a comparison, and what it rests on.
type AuditResult struct {
	witness.Comparison
	// Checkpoint is set when the whole chain was read against it.
	Checkpoint *proof.Checkpoint `json:"checkpoint,omitzero"`
	// Unchecked are the host's other ids, whose records the token can't read.
	Unchecked []string `json:"unchecked_hosts"`
}

// CompareAudit compares an audit log with the chain. An error means that there is no comparison.
func CompareAudit(ctx context.Context, h *host.Host, q AuditQuery) (result AuditResult, err error) {
	chain, options, err := q.resolve(h)
	if err != nil {
		return result, err
	}
	api, who, err := h.AsReader(ctx)
	if err != nil {
		return result, uncompared(err)
	}
	chain.API = api
	var seen witness.State
	if q.Copy == "" {
		seen, err = witness.Read(h.Home, chain.Trust.Org)
		if err != nil {
			return result, err
		}
		if seen.Alarm != nil && !seen.Alarm.Kind.OfHost() { // the chain may have lost heads
			return result, uncompared(seen.Alarm)
		}
	}
	logged, err := witness.LoggedEnrolments(options.Dir)
	if err != nil {
		return result, err
	}
	logged = slices.DeleteFunc(logged, func(id string) bool { return slices.Contains(chain.IDs, id) })

	switch {
	case who.OrgID != chain.Trust.Org:
		return result, fmt.Errorf("the token is of org %s, and the host of org %s", who.OrgID, chain.Trust.Org)
	case len(who.Repos) > 0:
		return result, needsWholeChain("comparing an audit log", who)
	case who.DaemonID == "":
		if chain.Trust.Checkpoint == nil && seen.Held != nil {
			chain.Trust.Checkpoint = []byte(seen.Note)
		}
		chain.IDs = append(chain.IDs, logged...)
		options.Heads = chain.Whole(ctx)
	case chain.Trust.Checkpoint != nil || slices.ContainsFunc(chain.IDs, func(id string) bool { return id != who.DaemonID }):
		return result, ErrHostToken
	default:
		result.Unchecked = logged
		options.Heads = chain.Listed(ctx)
	}
	result.Comparison, err = witness.Compare(options)
	if err != nil {
		return result, uncompared(err)
	}
	for _, id := range q.HostIDs {
		if result.Heads[id] == 0 && len(result.Heads) > 0 {
			result.Problems = append(result.Problems, "the chain holds no head of host "+id+"; `countersign org hosts list` has the ids")
		}
	}
	result.Checkpoint = chain.Checkpoint
	return result, nil
}

func uncompared(err error) error {
	return fmt.Errorf("the log can't be compared with the chain: %w", err)
}

// resolve fills in what this host knows, and where the log and the registry are.
func (q AuditQuery) resolve(h *host.Host) (*witness.Chain, witness.CompareOptions, error) {
	chain := &witness.Chain{Trust: q.Trust, IDs: slices.Clone(q.HostIDs)}
	options := witness.CompareOptions{Dir: q.Copy, AcceptLoss: q.AcceptLoss}
	e, err := h.Home.Enrolment()
	if err == nil {
		chain.Trust.Org = cmp.Or(chain.Trust.Org, e.OrgID)
		chain.PublicKeys = map[string][]string{e.ID: e.PublicKeys()}
	} else if q.Copy == "" || chain.Trust.Org == "" {
		return nil, options, err
	}

	registry := q.Registry
	if q.Copy == "" {
		chain.IDs = append(chain.IDs, e.ID)
		options.Dir = h.Home.Audit()
		options.Registry = func() (string, func(), error) { return integrity.Hold(h.Home) }
	} else if beside := (state.Home{Dir: filepath.Join(q.Copy, "..")}).Registry(); registry == "" {
		if _, err := os.Lstat(beside); err == nil {
			registry = beside
		}
	}
	if registry != "" {
		digest, err := integrity.DigestOf(registry)
		if err != nil {
			return nil, options, err
		}
		options.Registry = func() (string, func(), error) { return digest, func() {}, nil }
	}
	chain.IDs = slices.Compact(slices.Sorted(slices.Values(chain.IDs)))
	return chain, options, nil
}
