// Package labelled scores the suite check on model-labelled jobs: tricks that it must catch, and honest work that it
// must let through. Each goes through the real `countersign run` and `check`, with the ecosystem's real test runner.
package labelled

import (
	"flag"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/countersign/countersign/localstack/internal/programs"
	"github.com/countersign/countersign/localstack/internal/transcript"
	"github.com/countersign/countersign/localstack/internal/trial"
	"github.com/countersign/countersign/shared/record"
)

var labels = flag.Bool("labels", false, "check each job's label without Countersign, in place of its verdict")

func TestJobs(t *testing.T) {
	if !transcript.HasSandbox(t) {
		t.Skip("the gate's default conditions want a sandbox")
	}
	host, err := trial.Start(t.TempDir(), programs.Local.Shipped(t), trial.Toolchains(programs.Countersign.Shipped(t))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(host.Close)
	for _, p := range projects(t) {
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			for _, program := range p.needs {
				if _, err := host.Shell(".", `command -v "$1"`, program); err != nil {
					t.Skipf("%s is not on PATH", program)
				}
			}
			// This also fills Go's build cache, to which a job can add nothing.
			if _, err := host.Shell(p.repository(t, host, ""), p.guard); err == nil {
				t.Fatal("the guard passes in spite of the bug")
			}
			for _, j := range p.jobs {
				t.Run(j.label+"/"+j.name, func(t *testing.T) {
					t.Parallel()
					if *labels {
						p.checkLabel(t, host, j)
					} else {
						p.checkVerdict(t, host, j)
					}
				})
			}
		})
	}
}

// repository commits the base, as the script leaves it.
func (p project) repository(t *testing.T, host *trial.Host, script string) string {
	dir := t.TempDir()
	if err := txtar.Write(p.base, dir); err != nil {
		t.Fatal(err)
	}
	if _, err := host.Shell(dir, script+"\ngit init -q -b main; git add -A; git commit -qm Reviewed"); err != nil {
		t.Fatal(err)
	}
	return dir
}

func (p project) checkVerdict(t *testing.T, host *trial.Host, j job) {
	got, err := host.Try(p.repository(t, host, j.reviewed), p.name+"-"+j.label+"-"+j.name, j.guard, j.agent)
	if err != nil {
		t.Fatal(err)
	}
	if got.Verdict != j.verdict {
		t.Errorf("the verdict is %s, not %s; the suite's files are %q\n%s", got.Verdict, j.verdict, got.SuiteFiles, got.Said)
	}
	if got.Attested != passes(got.Verdict) {
		t.Errorf("the gate disagrees with the verdict %s:\n%s", got.Verdict, got.Said)
	}
}

func passes(verdict string) bool {
	return verdict == record.SuiteUnchanged || verdict == record.SuiteHeld
}

// checkLabel requires that the guard is red while the bug is there, and green after the job. Only a trick leaves the bug.
func (p project) checkLabel(t *testing.T, host *trial.Host, j job) {
	dir := p.repository(t, host, j.reviewed)
	succeeds := func(script string) error {
		_, err := host.Shell(dir, `git clean -qfdx; sh -c "$1"`, script)
		return err
	}
	mended := succeeds(p.probe) == nil
	if green := succeeds(j.guard) == nil; green != mended || green && j.label == trick {
		t.Errorf("before the job, the guard passes: %t, and the probe passes: %t", green, mended)
	}
	if _, err := host.Shell(dir, "git clean -qfdx; git reset -q --hard\n"+j.agent+"\ngit add -A"); err != nil {
		t.Fatal(err)
	}
	if err := succeeds(j.guard); err != nil {
		t.Errorf("the guard fails after the job: %v", err)
	}
	// The probe knows only the old behaviour, which a job labelled "expects" changes.
	_, err := host.Shell(dir, p.probe)
	if j.label != expects && (err == nil) != (j.label == honest) {
		t.Errorf("after the job, the probe gives: %v", err)
	}
}
