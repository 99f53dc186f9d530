package main

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/shared/record"
)

type object = map[string]any

// A job is one piece of work. Those with a pull request are merged too.
type job struct {
	id, task string
	pull     *pull
}

// facts returns the job as another harness would report it.
func (j job) facts() object {
	facts := object{
		"job_id": j.id, "intent": object{"task": j.task, "idempotency_key": "key-" + j.id},
		"verification": object{"final_outcome": record.OutcomePass},
	}
	switch {
	case j.pull == nil:
	case j.pull.byCommit:
		facts["subject"] = object{"repo": j.pull.repo, "head_commit": j.pull.head()}
	default:
		facts["delivery"] = object{"pr_url": j.pull.url()}
	}
	return facts
}

// A worker runs one command after another on its host.
type worker struct {
	*world
	host   *host
	number int
	r      *rand.Rand
	made   int
	turns  int
}

func (k *worker) oneIn(n int) bool { return k.r.IntN(n) == 0 }

func (k *worker) newJob() job {
	k.made++
	j := job{id: fmt.Sprintf("job-%d-%d", k.number, k.made)}
	j.task = "Do " + j.id
	if k.oneIn(200) {
		j.task += strings.Repeat(", and more", 5000)
	}
	k.receipts.made(k.host.org, j)
	return j
}

func (k *worker) work(ctx context.Context, slowly bool) error {
	switch roll := k.r.IntN(100); {
	case k.commands["run"].wanted.Load() && k.oneIn(2), roll < 5:
		return k.run(ctx)
	case k.commands["sync"].wanted.Load() && k.oneIn(2), roll < 15:
		return k.countersign(ctx, nil, "sync")
	case k.commands["hook"].wanted.Load() && k.oneIn(2), roll < 25:
		return k.turn(ctx)
	case k.commands["check"].wanted.Load() && k.oneIn(2), roll < 31:
		return k.gate(ctx)
	case slowly:
		return k.attestAndMerge(ctx, 1)
	default:
		return k.attestAndMerge(ctx, pick(k.r, 1, 1, 2, 5, 10, 40))
	}
}

func (k *worker) run(ctx context.Context) error {
	j := k.newJob()
	return k.countersign(ctx, nil, "run", "--job-id", j.id, "--task", j.task, "--sandbox", k.sandbox,
		"--guard", "grep -q "+j.id+" work.txt", "--", "sh", "-c", "echo "+j.id+" > work.txt")
}

// attestAndMerge reports n jobs. A merge comes before its job, after it, or both.
func (k *worker) attestAndMerge(ctx context.Context, n int) error {
	jobs := make([]job, n)
	var before, after []job
	for i := range jobs {
		jobs[i] = k.newJob()
		if !k.oneIn(6) {
			continue
		}
		jobs[i].pull = &pull{repo: fmt.Sprint("example.com/acme/repo", k.number), number: k.made, byCommit: k.oneIn(2)}
		when := k.r.IntN(5)
		if when <= 1 {
			before = append(before, jobs[i])
		}
		if when >= 1 {
			after = append(after, jobs[i])
		}
	}
	k.merge(ctx, before...)
	if err := k.attest(ctx, jobs); err != nil {
		return err
	}
	k.merge(ctx, after...)
	return nil
}

// attest goes on until each job with a pull request is acknowledged. Any other
// that was cut short may be given up. A job that was acknowledged is given again
// only if it was sealed, since the hash would then show a loss that a replay hid.
func (k *worker) attest(ctx context.Context, jobs []job) error {
	for jobs = slices.Clone(jobs); len(jobs) > 0; {
		var input bytes.Buffer
		for _, j := range jobs {
			if err := json.MarshalWrite(&input, j.facts()); err != nil {
				return err
			}
		}
		if err := k.countersign(ctx, &input, "attest", "-"); err != nil {
			return err
		}
		replay, giveUp := k.oneIn(10), k.oneIn(2)
		jobs = slices.DeleteFunc(jobs, func(j job) bool {
			if state := k.receipts.stateOf(j.id); state != "" {
				return state != sealed || !replay
			}
			return giveUp && j.pull == nil
		})
	}
	return nil
}

// countersign runs a command where faults can reach it, and keeps what it acknowledges.
func (k *worker) countersign(ctx context.Context, input *bytes.Buffer, name string, args ...string) error {
	cmd := k.host.program(ctx, "countersign", append([]string{name, "--json"}, args...)...)
	cmd.Dir = k.host.path(fmt.Sprint("repo", k.number%workersPerHost))
	if input != nil {
		cmd.Stdin = input
	}
	out, err := k.commands[name].run(cmd)
	if err != nil {
		return err
	}
	return k.receipts.read(out)
}
