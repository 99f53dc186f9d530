package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/cli/verifier"
	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/daemon/internal/evidence"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/daemon/internal/witness"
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
	flags.StringVar(&f.registry, "registry", "",
		"a copy of the registry, a `FILE` (default with --dir: ../integrity/registry.json, if it is there)")
	flags.StringVar(&f.checkpoint, "checkpoint", "", "a checkpoint `FILE` that the chain must extend")
	flags.Int64Var(&f.acceptLoss, "accept-loss", 0, "list, and don't fail for, what was lost before the record with this `SEQ`")
}

// An anchoredResult is a comparison, and the keys that it rests on.
type anchoredResult struct {
	evidence.AuditResult
	Keys string `json:"keys"`
}

// verifyAnchored compares this host's log with the chain or, if dir is given, that copy of a log.
func (a *app) verifyAnchored(cmd *cobra.Command, dir string, f *anchoredFlags) error {
	switch {
	case slices.ContainsFunc(f.ids, func(id string) bool { return !record.ValidID(id) }):
		return console.Usagef(cmd, "--host must be a host's id, as `countersign org hosts list` shows them")
	case f.acceptLoss < 0:
		return console.Usagef(cmd, "--accept-loss must be the seq of a record")
	case dir != "" && len(f.ids) == 0:
		return console.Usagef(cmd, "--dir needs --host: a log can't be trusted to say whose it is")
	}
	t, err := f.Resolve(cmd, a.pinnedKeys)
	if errors.Is(err, verifier.ErrNoPins) && dir != "" {
		return console.Usagef(cmd, "give the control plane's keys with --keys; this machine has pinned none")
	}
	if err != nil {
		return err
	}
	if f.checkpoint != "" {
		t.Checkpoint, err = verifier.ReadCheckpoint(a.Console, f.checkpoint)
		if err != nil {
			return fmt.Errorf("--checkpoint: %w", err)
		}
	}
	query := evidence.AuditQuery{Copy: dir, Registry: f.registry, HostIDs: f.ids, Trust: t.Options, AcceptLoss: f.acceptLoss}
	result, err := evidence.CompareAudit(cmd.Context(), a.host, query)
	if errors.Is(err, state.ErrNotEnrolled) && dir != "" {
		return console.Usagef(cmd, "give the host's org with --org; one key signs for every org")
	}
	if err != nil {
		return t.Attach(err)
	}
	return a.reportAnchored(anchoredResult{result, t.Source})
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
		return cmp.Or(a.Report(result, ""), errFailed)
	}
	lines := slices.Concat([]string{"the chain does not vouch for this host's state:"}, r.Problems, listLosses(r.Lost))
	if r.Resume > 0 {
		lines = append(lines, fmt.Sprintf("If you know the cause, --accept-loss %d checks the log from that record on, "+
			"and still lists what was lost", r.Resume))
	} else if r.Lost.Count > 0 || len(r.Log.Breaks)+len(r.Log.Acknowledged) > 0 {
		lines = append(lines, "Keep a copy and find the cause. After a real loss, "+
			"`countersign audit acknowledge` any break and `countersign sync`; this check then names the way on")
	}
	return failed{errors.New(strings.Join(lines, "\n"))}
}

// account says what was shown, and what was taken on trust.
func (r anchoredResult) account() []string {
	var heads int64
	for _, n := range r.Heads {
		heads += n
	}
	lines := []string{"The audit log matches " + escape.Count(int(heads), "sealed head") + ", all that were found"}
	if r.Accepted.Count > 0 || len(r.Log.Acknowledged) > 0 {
		lines = []string{fmt.Sprintf("The audit log holds but for an ACCEPTED LOSS: %d of %s, %s",
			r.Accepted.Count, escape.Count(int(heads), "sealed head"), escape.Count(len(r.Log.Acknowledged), "acknowledged break"))}
		lines = append(lines, listLosses(r.Accepted)...)
		if len(r.Log.Acknowledged) > 0 {
			lines = append(lines, listBreaks(r.Log.Acknowledged, "\n"))
		}
	}
	lines = append(lines,
		fmt.Sprintf("Anchored through seq %d of %d by %s, sealed %s; %s not anchored yet",
			r.Through.AuditSeq, r.Log.LastSeq, r.Through.RecordID, r.Through.SealedAt, escape.Count(int(r.Unanchored), "event")),
		cmp.Or(r.Registry, "The registry was not checked; give a copy with --registry"), "Keys: "+r.Keys)
	if r.Checkpoint != nil {
		lines = append(lines, fmt.Sprintf("No record under the server's checkpoint of %s was left out; "+
			"that it is the newest is taken on trust", escape.Count(int(r.Checkpoint.Size), "record")))
	} else {
		lines = append(lines, "The server is trusted to have listed every record; with a read token in KIWI_TOKEN that is checked too")
	}
	if len(r.Unchecked) > 0 {
		lines = append(lines, "NOT compared: the heads sealed when this host was "+strings.Join(r.Unchecked, ", ")+", which take a read token")
	}
	return lines
}

func listLosses(l witness.Losses) (lines []string) {
	for _, h := range l.First {
		lines = append(lines, fmt.Sprintf("seq %d was %s in record %d (%s, sealed %s)", h.AuditSeq, h.AuditHead, h.Seq, h.RecordID, h.SealedAt))
	}
	if more := l.Count - int64(len(l.First)); more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return lines
}
