package main

import (
	"fmt"
	"time"
)

func (w *world) report(chained int, took time.Duration) {
	fmt.Fprintln(w.out, "| Fault | Struck |\n|---|---|")
	for _, k := range kinds {
		fmt.Fprintf(w.out, "| %s | %d |\n", k.name, w.struckByKind[k.name])
	}
	first := func(state state) int { return w.receipts.first[string(state)] }
	fmt.Fprintf(w.out, `
Seed %d: %d hosts in %d orgs ran attest %d times, run %d and sync %d, in %v.
%d faults struck, and hit %d calls to the table and the signer.
%d records were acknowledged: %d jobs as sealed, %d as accepted and %d as spooled, %d turns, %d verdicts,
%d merges, and %d of GitHub's events.
Each is in its chain exactly once. The chains hold %d records; they and the hosts' audit logs verify.
`,
		w.seed, w.hosts, w.orgs,
		w.commands["attest"].runs.Load(), w.commands["run"].runs.Load(), w.commands["sync"].runs.Load(),
		took.Round(time.Second),
		w.struck.Load(), w.plane.callsStruck.Load(),
		w.receipts.count, first(sealed), first(accepted), first(spooled), first(asTurn), first(asVerdict),
		w.receipts.first[asMerge], w.receipts.first[asEvent], chained)

	var actions, victims, inDoubt, changes int
	for _, o := range w.allOrgs {
		actions, victims, inDoubt = actions+len(o.actions.done), victims+len(o.actions.victims), inDoubt+o.inDoubt
		changes += o.changes
	}
	fmt.Fprintf(w.out, `%d admin actions were acknowledged, and each has exactly one link.
%d hosts were revoked, %d of them with the signer down. As asked, verify counts %d of their records in doubt.
The views of jobs, hosts and totals equal the chains, and that of changes has the %d rows of a report from their exports.
`, actions, victims, w.revokedInOutage.Load(), inDoubt, changes)
}
