package cli

import (
	"cmp"
	"context"
	"errors"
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
	"github.com/countersign/countersign/shared/record"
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
	history := git.History{Dir: "."}
	if _, err := history.Resolve(ctx, "HEAD"); err != nil {
		return nil, nil
	}
	if err := checkOwnClone(ctx, history); err != nil {
		return nil, err
	}
	base, eventErr := defaultBranch(env("GITHUB_EVENT_PATH"))
	if _, err := history.Resolve(ctx, base); err != nil {
		base = "" // origin/HEAD, if there is one
	}
	target, err := mergegate.Locate(ctx, history, a.host.Home, "HEAD", base)
	if err != nil {
		return nil, fmt.Errorf("can't read the default branch's %s: %w", state.ProjectFile, err)
	}
	if target.Base.Commit == "" && eventErr != nil {
		return nil, fmt.Errorf("can't learn the default branch from GITHUB_EVENT_PATH, %q: %w; %s",
			env("GITHUB_EVENT_PATH"), eventErr, nameThePlane)
	}
	return target.Project(ctx)
}

const nameThePlane = "set KIWI_API_URL and KIWI_ORG"

// checkOwnClone refuses a clone of any repository but the job's. A fork's default branch is a stranger's to write.
func checkOwnClone(ctx context.Context, history git.History) error {
	own := env("GITHUB_REPOSITORY")
	remote, err := history.Remote(ctx)
	if err != nil || own == "" {
		return err
	}
	name := record.RepoName(remote)
	if record.SameName(name, record.RepoName(cmp.Or(env("GITHUB_SERVER_URL"), "https://github.com")+"/"+own)) {
		return nil
	}
	return fmt.Errorf("this is a clone of %q, and the job is of %s, so its %s is not used; %s", name, own, state.ProjectFile, nameThePlane)
}

// defaultBranch returns the ref that the job's event names, if any, since a runner's clone has no origin/HEAD.
func defaultBranch(eventFile string) (string, error) {
	if eventFile == "" {
		return "", nil
	}
	var event struct {
		Repository struct {
			DefaultBranch string `json:"default_branch"`
		} `json:"repository"`
	}
	if err := readEvent(eventFile, &event); err != nil {
		return "", err
	}
	if event.Repository.DefaultBranch == "" {
		return "", nil
	}
	return "refs/remotes/origin/" + event.Repository.DefaultBranch, nil
}

// readEvent decodes the file in which a runner describes what started its job.
func readEvent(eventFile string, event any) error {
	file, _, err := durable.Open(eventFile)
	if err != nil {
		return err
	}
	defer file.Close()
	const maxEvent = 25 << 20 // GitHub's limit
	text, err := saved.ReadAll(file, maxEvent)
	if err != nil {
		return err
	}
	if json.Unmarshal(text, event, jsontext.AllowInvalidUTF8(true)) != nil {
		return errors.New("it is not an event in JSON")
	}
	return nil
}
