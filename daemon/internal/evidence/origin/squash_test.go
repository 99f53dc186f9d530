package origin

import (
	"testing"

	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/record/recordtest"
	"github.com/countersign/countersign/shared/wire"
)

func TestOnlyAVerdictThatCountsLeadsThroughASquash(t *testing.T) {
	type sealer struct {
		fleet, job string
		doubted    bool
	}
	for name, c := range map[string]struct {
		sealers []sealer
		want    string
	}{
		"of the fleets":        {[]sealer{{"ci", "real", false}}, "real"},
		"of another fleet":     {[]sealer{{"mine", "real", false}}, ""},
		"in doubt":             {[]sealer{{"ci", "real", true}}, ""},
		"then another fleet's": {[]sealer{{"ci", "real", false}, {"mine", "other", false}}, "real"},
		"then one in doubt":    {[]sealer{{"ci", "real", false}, {"ci", "other", true}}, "real"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, `job other 'put b 5 dropped'; git reset -q --hard; job real 'put a 5 agent'; ci; put a 5 person; ci; squash`, nil)
			history := git.History{Dir: w.dir}
			objects, err := history.Objects(t.Context())
			must(t, err)
			defer objects.Close()
			base, head := w.sh("git rev-parse main"), w.sh("git rev-parse work")
			patch := w.describe(objects, []string{"whole", base, base, head, head, base}).Subject.Patch
			key := wire.PatchKey(patch.String())
			for _, s := range c.sealers {
				v := record.Verdict{Header: record.Header{RecordID: "vdt_dmn_test_" + s.job, OrgID: org}, Repo: record.Known(repo), Patch: patch}
				v.Execution.Identity = record.Identity{FleetID: record.Known(s.fleet), DaemonID: record.Known("dmn_test")}
				v.Base, v.Head, v.OK, v.Jobs = record.Known(base), record.Known(head), record.Known(true), record.Known([]string{s.job})
				v.Gate.Fleets = record.Known([]string{s.fleet})
				signed, err := record.AttestVerdict(v, recordtest.Key("host"))
				must(t, err)
				doc, err := canon.Parse(signed)
				must(t, err)
				w.index[key] = append(w.index[key], w.chain.Seal(doc).Bytes())
				if s.doubted {
					w.index[wire.Key(v.RecordID)] = w.index[key] // any answer means doubt
				}
			}
			got := ""
			for _, job := range w.trace().Commits[0].Jobs {
				got += job.JobID
			}
			if got != c.want {
				t.Errorf("got the jobs %q, want %q", got, c.want)
			}
		})
	}
}
