package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/host"
	"github.com/countersign/countersign/shared/record"
)

const (
	criticRounds = 3
	// maxRounds is few enough that a record has room for every step.
	maxRounds = 100
)

type loopFlags struct {
	critic, deliver, plan        string
	deliverChanged               bool
	rounds                       int
	timeout                      time.Duration
	model, criticModel, provider string
	input, output                int64
	cost                         float64
	given                        func(flag string) bool
}

func (f *loopFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	f.given = flags.Changed
	flags.StringVar(&f.critic, "critic", "", "a shell `CMD` that reads the task and diff, and ends with APPROVE or REJECT: reason")
	flags.IntVar(&f.rounds, "rounds", 0, "give the agent `N` attempts (default 3 with --critic, else 1)")
	flags.DurationVar(&f.timeout, "timeout", 0, "end the job after this `TIME`, such as 45m")
	flags.StringVar(&f.deliver, "deliver", "", "a shell `CMD` that runs after a pass and prints the pull request's URL")
	flags.BoolVar(&f.deliverChanged, "allow-suite-change", false, "run --deliver even if the reviewed tests fail on the work")
	flags.StringVar(&f.plan, "plan", "", "the `FILE`, JSON or prose, that holds the job's plan")
}

func (f *loopFlags) registerStated(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.model, "model", "", "the agent's `MODEL`, if its output doesn't say")
	flags.StringVar(&f.criticModel, "critic-model", "", "the critic's `MODEL`, if its output doesn't say; none for a script")
	flags.StringVar(&f.provider, "provider", "", "`WHO` serves the agent's model, if its output doesn't say")
	flags.Int64Var(&f.input, "input-tokens", 0, "the `NUMBER` of the job's input tokens, if the output doesn't say")
	flags.Int64Var(&f.output, "output-tokens", 0, "the `NUMBER` of the job's output tokens, if the output doesn't say")
	flags.Float64Var(&f.cost, "cost-usd", 0, "the job's cost in `USD`, if the output doesn't say")
}

func (f loopFlags) check() error {
	for _, flag := range [][2]string{{"critic", f.critic}, {"deliver", f.deliver}, {"plan", f.plan}} {
		if f.given(flag[0]) && strings.TrimSpace(flag[1]) == "" {
			return fmt.Errorf("--%s is empty; give it a value, or leave it out", flag[0])
		}
	}
	switch {
	case f.given("rounds") && (f.rounds < 1 || f.rounds > maxRounds):
		return fmt.Errorf("--rounds must be from 1 to %d", maxRounds)
	case f.given("timeout") && f.timeout <= 0:
		return errors.New("--timeout must be more than zero, such as 45m; leave it out for no limit")
	case min(f.input, f.output) < 0 || max(f.input, f.output) > agent.MaxTokens:
		return errors.New("--input-tokens and --output-tokens must be from 0 to 10^12")
	case f.cost >= 0 && f.cost <= agent.MaxCost: // which NaN is not
		return nil
	}
	return errors.New("--cost-usd must be from 0 to 10^9")
}

// addLoop completes spec, and reads the plan.
func (a *app) addLoop(spec *host.RunRequest, f loopFlags) error {
	spec.Critic, spec.Deliver, spec.Rounds, spec.Timeout = f.critic, f.deliver, f.rounds, f.timeout
	spec.DeliverChanged = f.deliverChanged
	if f.critic != "" && f.rounds == 0 {
		spec.Rounds = criticRounds
	}
	stated := &spec.Stated
	stated.ActorModel, stated.CriticModel = record.Known(f.model), record.Known(f.criticModel)
	stated.Provider = record.Known(f.provider)
	stated.Input, stated.Output = knownIf(f.given("input-tokens"), f.input), knownIf(f.given("output-tokens"), f.output)
	stated.Cost = knownIf(f.given("cost-usd"), f.cost)
	if f.plan == "" {
		return nil
	}
	file, err := a.Open(f.plan)
	if err == nil {
		defer func() { _ = file.Close() }()
		err = spec.ReadPlan(file)
	}
	if err != nil {
		return fmt.Errorf("can't use the plan %s: %w", f.plan, err)
	}
	return nil
}

func knownIf[T any](given bool, value T) record.Fact[T] {
	if !given {
		return record.Fact[T]{}
	}
	return record.Known(value)
}
