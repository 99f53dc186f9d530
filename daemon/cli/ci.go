package cli

import (
	"context"
	"fmt"
	"os"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/evidence/mergegate"
	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/daemon/internal/host"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/saved"
)

// takeCI reads what a GitHub Actions runner tells its job. It takes the means to ask
// for an identity out of the environment, so that no program that we start has them.
func (a *app) takeCI() host.CI {
	runner := client.Runner{URL: env(client.RunnerURLEnv), Token: env(client.RunnerTokenEnv)}
	_ = os.Unsetenv(client.RunnerURLEnv) // it fails only for a name that no variable can have
	_ = os.Unsetenv(client.RunnerTokenEnv)
	return host.CI{OnRunner: env("GITHUB_ACTIONS") == "true", Runner: runner, Org: env("KIWI_ORG"), Project: a.reviewedProject}
}

// reviewedProject returns the project file of the default branch, or nil if this folder has none.
// A pull request's base won't do, since its author chooses that.
func (a *app) reviewedProject(ctx context.Context) (*state.Project, error) {
	history, base := git.History{Dir: "."}, defaultBranch()
	if _, err := history.Resolve(ctx, "HEAD"); err != nil {
		return nil, nil
	}
	if _, err := history.Resolve(ctx, base); err != nil {
		base = "" // origin/HEAD, if there is one
	}
	target, err := mergegate.Locate(ctx, history, a.host.Home, "HEAD", base)
	if err != nil {
		return nil, fmt.Errorf("can't read the default branch's %s: %w", state.ProjectFile, err)
	}
	return target.Project(ctx)
}

// defaultBranch returns the ref that the job's event names, since a runner's clone has no origin/HEAD.
func defaultBranch() string {
	var event struct {
		Repository struct {
			DefaultBranch string `json:"default_branch"`
		} `json:"repository"`
	}
	file, _, err := durable.Open(env("GITHUB_EVENT_PATH"))
	if err != nil {
		return ""
	}
	defer file.Close()
	const maxEvent = 25 << 20 // GitHub's limit
	text, err := saved.ReadAll(file, maxEvent)
	if err != nil || json.Unmarshal(text, &event, jsontext.AllowInvalidUTF8(true)) != nil || event.Repository.DefaultBranch == "" {
		return ""
	}
	return "refs/remotes/origin/" + event.Repository.DefaultBranch
}
