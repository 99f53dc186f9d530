package changes

import (
	"slices"

	"github.com/countersign/countersign/shared/record"
)

// A Job is as much of a job's record as a report needs.
type Job struct {
	ID     string      `json:"id"`
	Seq    int64       `json:"seq"`
	Host   string      `json:"host"`
	Repo   record.Text `json:"repo,omitzero"`
	Owner  record.Text `json:"owner,omitzero"`
	Agent  record.Text `json:"agent,omitzero"`
	Models []string    `json:"models,omitempty"`
	// USD sums the workers' known costs, and Unpriced is set if there is another.
	USD      record.Fact[float64] `json:"usd,omitzero"`
	Unpriced bool                 `json:"unpriced,omitzero"`
	// Idle is set if it is known to have written nothing.
	Idle         bool `json:"idle,omitzero"`
	SuiteChanged bool `json:"suite_changed,omitzero"`
}

// jobMembers are those that a [Job] is made of. Passing over the rest is what keeps a report near the speed of verifying.
type jobMembers struct {
	JobID   string `json:"job_id"`
	Seq     int64  `json:"seq"`
	Subject struct {
		Repo     record.Text  `json:"repo"`
		BaseTree record.Text  `json:"base_tree"`
		HeadTree record.Text  `json:"head_tree"`
		Touched  record.Count `json:"files_touched_count"`
	} `json:"subject"`
	Execution struct {
		DaemonID record.Text               `json:"daemon_id"`
		Owner    record.Text               `json:"owner"`
		Agent    record.Fact[record.Agent] `json:"agent"`
		Workers  record.Fact[[]struct {
			Actor  record.Text          `json:"actor_model"`
			Critic record.Text          `json:"critic_model"`
			USD    record.Fact[float64] `json:"cost_usd"`
		}] `json:"workers"`
	} `json:"execution"`
	Verification struct {
		Suite record.Text `json:"suite"`
	} `json:"verification"`
}

// ReadJob reads the JSON of a job's record.
func ReadJob(text []byte) (*Job, error) {
	m, err := decode[jobMembers](text)
	if err != nil {
		return nil, err
	}
	workers, listed := m.Execution.Workers.Get()
	subject := record.Subject{BaseTree: m.Subject.BaseTree, HeadTree: m.Subject.HeadTree, FilesTouchedCount: m.Subject.Touched}
	job := &Job{
		ID: m.JobID, Seq: m.Seq, Host: m.Execution.DaemonID.Or(""), Repo: m.Subject.Repo, Owner: m.Execution.Owner,
		Agent: m.Execution.Agent.Or(record.Agent{}).Name, Unpriced: !listed,
		Idle:         listed && len(workers) == 0 || subject.Unchanged(),
		SuiteChanged: record.Is(m.Verification.Suite, record.SuiteChanged),
	}
	for _, w := range workers {
		job.Models = with(with(job.Models, w.Actor), w.Critic)
		if usd, ok := w.USD.Get(); ok {
			job.USD = record.Known(min(job.USD.Or(0)+usd, maxUSD))
		} else {
			job.Unpriced = true
		}
	}
	job.Models = slices.DeleteFunc(job.Models, func(model string) bool { return model == record.NoModel })
	return job, nil
}

// maxUSD keeps a sum of absurd costs finite, since JSON has no infinity.
const maxUSD = 1e300

// with adds a name to a list, if it is known and new.
func with(list []string, name record.Text) []string {
	if !name.IsKnown() || slices.Contains(list, name.String()) {
		return list
	}
	return append(list, name.String())
}
