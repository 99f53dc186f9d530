package cli

import (
	"context"

	"github.com/countersign/countersign/daemon/config"
	"github.com/countersign/countersign/daemon/home"
	"github.com/countersign/countersign/daemon/job"
	"github.com/countersign/countersign/daemon/jobgate"
)

// jobGate passes the host's gate, and returns the one that watches the job from there on.
func (a *app) jobGate(ctx context.Context, h home.Home, spec job.Spec, policyRef string) (*jobgate.Gate, error) {
	checked, err := a.gate(ctx, h)
	if err != nil {
		return nil, err
	}
	settings, err := config.Load(h.ConfigFile())
	if err != nil {
		return nil, err
	}
	return jobgate.New(jobgate.Options{
		Home: h, Checked: checked, RepoPaths: settings.Integrity.RepoPaths, PolicyRef: policyRef,
		JobID: spec.ID, Dir: spec.Dir, Folder: spec.Folder, Notef: a.notef,
	}), nil
}
