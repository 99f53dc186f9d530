package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/cli/verifier"
	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/daemon/internal/integrity"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/daemon/internal/witness"
	"github.com/countersign/countersign/daemon/internal/witness/anchor"
	"github.com/countersign/countersign/shared/proof"
	"github.com/countersign/countersign/shared/record"
)

// anchoredFlags are the flags of `audit verify` that need --anchored.
type anchoredFlags struct {
	verifier.Flags
	ids                  []string
	registry, checkpoint string
	acceptLoss           int64
}

var anchoredOnly = []string{"host", "keys", "org", "hosts", "registry", "checkpoint", "accept-loss"}

func (f *anchoredFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringSliceVar(&f.ids, "host", nil, "the `ID` of the host whose log it is; repeat it for a host that enrolled again")
	flags.StringVar(&f.Keys, "keys", "", "the control plane's key set, a `FILE|URL` (default: the keys that this host pinned)")
	flags.StringVar(&f.Org, "org", "", "the `ID` of the host's org (default: this host's)")
	flags.StringVar(&f.Hosts, "hosts", "", "accept only the hosts in this `FILE`, from \"org hosts list --keys\"")
	flags.StringVar(&f.registry, "registry", "", "a copy of the registry, a `FILE` (default with --dir: ../integrity/registry.json, if it is there)")
	flags.StringVar(&f.checkpoint, "checkpoint", "", "a checkpoint `FILE` that the chain must extend")
	flags.Int64Var(&f.acceptLoss, "accept-loss", 0, "list, and don't fail for, what was lost before the record with this `SEQ`")
}

// An anchoredResult is a comparison, and what it rests on.
type anchoredResult struct {
	anchor.Report
	Keys string `json:"keys"`
	// Checkpoint is set when the whole chain was read against it.
	Checkpoint *proof.Checkpoint `json:"checkpoint,omitzero"`
	// Unchecked are the host's other ids, whose records the token can't read.
	Unchecked []string `json:"unchecked_hosts"`
}

// verifyAnchored compares the log in dir with the chain. own is nil for a copy of a log.
func (a *app) verifyAnchored(cmd *cobra.Command, own *state.Home, dir string, f *anchoredFlags) error {
	o := anchor.Options{Dir: dir, AcceptLoss: f.acceptLoss}
	chain, t, err := f.chain(cmd, own, &o)
	if err != nil {
		return err
	}
	api, who, err := a.caller(cmd.Context())
	if err != nil {
		return fmt.Errorf("the log can't be compared with the chain: %w", err)
	}
	var seen witness.State
	if own != nil {
		if seen, err = witness.Read(*own, chain.Trust.Org); err != nil {
			return err
		}
		if seen.Alarm != nil { // the chain may have lost heads
			return console.Failed(fmt.Errorf("the log can't be compared with the chain: %w", seen.Alarm))
		}
	}
	logged, err := anchor.Enrolments(o.Dir)
	if err != nil {
		return err
	}
	logged = slices.DeleteFunc(logged, func(id string) bool { return slices.Contains(chain.IDs, id) })
	result := anchoredResult{Keys: t.Source}
	switch chain.API = api; {
	case who.OrgID != chain.Trust.Org:
		return fmt.Errorf("the token is of org %s, and the host of org %s", escape.Line(who.OrgID), chain.Trust.Org)
	case who.DaemonID == "":
		if chain.Trust.Checkpoint == nil && seen.Held != nil {
			chain.Trust.Checkpoint = []byte(seen.Note)
		}
		chain.IDs, o.Heads = append(chain.IDs, logged...), chain.Whole(cmd.Context())
	case f.checkpoint != "" || slices.ContainsFunc(chain.IDs, func(id string) bool { return id != who.DaemonID }):
		return errors.New("a host's token reads only its own records; for another --host or for --checkpoint, set KIWI_TOKEN to a read token")
	default:
		result.Unchecked, o.Heads = logged, chain.Listed(cmd.Context())
	}
	if result.Report, err = anchor.Compare(o); err != nil {
		return t.Explain(fmt.Errorf("the log can't be compared with the chain: %w", err))
	}
	for _, id := range f.ids {
		if result.Heads[id] == 0 && len(result.Heads) > 0 {
			result.Problems = append(result.Problems, "the chain holds no head of host "+id+"; `countersign org hosts list` has the ids")
		}
	}
	result.Checkpoint = chain.Checkpoint
	return a.reportAnchored(result)
}

// chain reads the flags, and fills in where o's registry is.
func (f *anchoredFlags) chain(cmd *cobra.Command, own *state.Home, o *anchor.Options) (c *anchor.Chain, t verifier.Trust, err error) {
	switch {
	case slices.ContainsFunc(f.ids, func(id string) bool { return !record.ValidID(id) }):
		return nil, t, console.Usagef(cmd, "--host must be a host's id, as `countersign org hosts list` shows them")
	case f.acceptLoss < 0:
		return nil, t, console.Usagef(cmd, "--accept-loss must be the seq of a record")
	case own == nil && len(f.ids) == 0:
		return nil, t, console.Usagef(cmd, "--dir needs --host: a log can't be trusted to say whose it is")
	}
	if t, err = f.Resolve(cmd, pinnedKeys); notEnrolled(err) && own == nil {
		return nil, t, console.Usagef(cmd, "give the control plane's keys with --keys; this machine has pinned none")
	} else if err != nil {
		return nil, t, err
	}
	c = &anchor.Chain{Trust: t.Options, IDs: slices.Clone(f.ids)}
	e, err := enrolment()
	if err == nil {
		c.Trust.Org, c.PublicKeys = cmp.Or(c.Trust.Org, e.OrgID), map[string][]string{e.ID: e.PublicKeys()}
	} else if own != nil {
		return nil, t, err
	} else if c.Trust.Org == "" {
		return nil, t, console.Usagef(cmd, "give the host's org with --org; one key signs for every org")
	}
	registry := f.registry
	if own != nil {
		c.IDs = append(c.IDs, e.ID)
		o.Registry = func() (string, func(), error) { return integrity.Hold(*own) }
	} else if beside := (state.Home{Dir: filepath.Join(o.Dir, "..")}).Registry(); registry == "" {
		if _, err := os.Lstat(beside); err == nil {
			registry = beside
		}
	}
	if registry != "" {
		digest, err := integrity.DigestOf(registry)
		if err != nil {
			return nil, t, err
		}
		o.Registry = func() (string, func(), error) { return digest, func() {}, nil }
	}
	slices.Sort(c.IDs)
	c.IDs = slices.Compact(c.IDs)
	if f.checkpoint != "" {
		file, err := os.Open(f.checkpoint)
		if err != nil {
			return nil, t, fmt.Errorf("--checkpoint: %w", err)
		}
		defer file.Close()
		if c.Trust.Checkpoint, err = proof.ReadNote(file); err != nil {
			return nil, t, fmt.Errorf("--checkpoint: %w", err)
		}
	}
	return c, t, nil
}

func (a *app) reportAnchored(r anchoredResult) error {
	result := struct {
		OK bool `json:"ok"`
		audit.Report
		Anchored anchoredResult `json:"anchored"`
	}{len(r.Problems) == 0, r.Log, r}
	switch {
	case result.OK:
		return a.Report(result, escape.Indented(strings.Join(r.account(), "\n"), "  "))
	case a.JSON:
		return console.Failed(a.Report(result, ""))
	}
	lines := slices.Concat([]string{"the chain does not vouch for this host's state:"}, r.Problems, listLosses(r.Lost))
	if r.Resume > 0 {
		lines = append(lines, fmt.Sprintf("If you know the cause, --accept-loss %d checks the log from that record on, and still lists what was lost", r.Resume))
	} else if r.Lost.Count > 0 || len(r.Log.Breaks)+len(r.Log.Acknowledged) > 0 {
		lines = append(lines, "Keep a copy and find the cause. After a real loss, `countersign audit acknowledge` any break and `countersign sync`; this check then names the way on")
	}
	return console.Failed(errors.New(strings.Join(lines, "\n")))
}

// account says what was shown, and what was taken on trust.
func (r anchoredResult) account() []string {
	var heads int64
	for _, n := range r.Heads {
		heads += n
	}
	lines := []string{"The audit log matches " + count(int(heads), "sealed head") + ", all that were found"}
	if r.Accepted.Count > 0 || len(r.Log.Acknowledged) > 0 {
		lines = []string{fmt.Sprintf("The audit log holds but for an ACCEPTED LOSS: %d of %s, %s",
			r.Accepted.Count, count(int(heads), "sealed head"), count(len(r.Log.Acknowledged), "acknowledged break"))}
		lines = append(lines, listLosses(r.Accepted)...)
		if len(r.Log.Acknowledged) > 0 {
			lines = append(lines, listBreaks(r.Log.Acknowledged, "\n"))
		}
	}
	lines = append(lines,
		fmt.Sprintf("Anchored through seq %d of %d by %s, sealed %s; %s not anchored yet",
			r.Through.AuditSeq, r.Log.LastSeq, r.Through.RecordID, r.Through.SealedAt, count(int(r.Unanchored), "event")),
		cmp.Or(r.Registry, "The registry was not checked; give a copy with --registry"), "Keys: "+r.Keys)
	if r.Checkpoint != nil {
		lines = append(lines, fmt.Sprintf("No record under the server's checkpoint of %s was left out; that it is the newest is taken on trust", count(int(r.Checkpoint.Size), "record")))
	} else {
		lines = append(lines, "The server is trusted to have listed every record; with a read token in KIWI_TOKEN that is checked too")
	}
	if len(r.Unchecked) > 0 {
		lines = append(lines, "NOT compared: the heads sealed when this host was "+strings.Join(r.Unchecked, ", ")+", which take a read token")
	}
	return lines
}

func listLosses(l anchor.Losses) (lines []string) {
	for _, h := range l.First {
		lines = append(lines, fmt.Sprintf("seq %d was %s in record %d (%s, sealed %s)", h.AuditSeq, h.AuditHead, h.Seq, h.RecordID, h.SealedAt))
	}
	if more := l.Count - int64(len(l.First)); more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return lines
}
