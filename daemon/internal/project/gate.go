package project

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/saved"
)

// GateFleet is the fleet in which the gate's jobs enrol.
const GateFleet = "ci"

const (
	workflows    = ".github/workflows"
	reusableFile = workflows + "/countersign-gate.yml"
	callerFile   = workflows + "/countersign.yml"
	maxWorkflow  = 512 << 10
)

// caller calls the gate of acme/shop, at main.
//
//go:embed caller.yml
var caller string

// A Release is what the gate's workflow installs.
type Release struct {
	// Workflow is the path of the reusable workflow as `make dist` wrote it, and Archive the URL of the archive that it pins.
	Workflow, Archive string
}

// A Gate is the workflows that run the merge gate in one repository.
type Gate struct {
	// Branch is where the reusable workflow is called, and Trust the command that lets it sign.
	Branch string `json:"branch"`
	Trust  string `json:"trust"`
	// Written and Kept are paths from the repository's top.
	Written []string `json:"written"`
	Kept    []string `json:"kept"`

	texts map[string]string
}

// PlanGate works out the workflows of the repository at top, and writes nothing.
// The reusable one is replaced, which is how it is upgraded. A caller that is there is the team's own.
func PlanGate(ctx context.Context, top string, release Release) (*Gate, error) {
	reusable, err := release.reusable()
	if err != nil {
		return nil, err
	}
	repo, branch, err := defaultBranch(ctx, git.History{Dir: top})
	if err != nil {
		return nil, err
	}
	for _, name := range []string{".github", workflows, reusableFile, callerFile} {
		info, err := os.Lstat(filepath.Join(top, name))
		if err == nil && info.Mode()&fs.ModeSymlink != 0 { // a cloned repository's link could lead anywhere
			return nil, fmt.Errorf("%s is a link, so nothing was written; remove it, and run this again", name)
		}
	}
	g := &Gate{Branch: branch, Written: []string{reusableFile}, texts: map[string]string{reusableFile: reusable}}
	g.Trust = fmt.Sprintf(`countersign org trust github --repo %[1]s --repo-id "$(gh api repos/%[1]s --jq .id)" `+
		`--fleet %s --workflow %[1]s/%[3]s@refs/heads/%s`, repo, GateFleet, reusableFile, branch)
	_, err = os.Lstat(filepath.Join(top, callerFile))
	switch {
	case err == nil:
		g.Kept = []string{callerFile}
	case errors.Is(err, fs.ErrNotExist):
		g.Written = append(g.Written, callerFile)
		g.texts[callerFile] = strings.Replace(caller, "acme/shop/"+reusableFile+"@main", repo+"/"+reusableFile+"@"+branch, 1)
	default:
		return nil, err
	}
	return g, nil
}

// Save writes each workflow whole or not at all.
func (g *Gate) Save(top string) error {
	dir := filepath.Join(top, workflows)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for _, name := range g.Written {
		if err := renameio.WriteFile(filepath.Join(top, name), []byte(g.texts[name]), 0o644, renameio.WithTempDir(dir)); err != nil {
			return fmt.Errorf("can't write %s: %w", name, err)
		}
	}
	return nil
}

// defaultBranch returns OWNER/NAME and its default branch, in characters that need no quoting in YAML or a shell.
func defaultBranch(ctx context.Context, history git.History) (repo, branch string, err error) {
	remote, err := history.Remote(ctx)
	if err != nil {
		return "", "", err
	}
	_, repo, _ = strings.Cut(record.RepoName(remote), "/")
	if !regexp.MustCompile(`^\w[\w-]*/[\w.-]+$`).MatchString(repo) {
		return "", "", errors.New("no remote names a repository on GitHub, so nothing was written; add one with `git remote add origin URL`")
	}
	branch, err = history.DefaultBranch(ctx)
	if err != nil {
		return "", "", err
	}
	if branch == "" {
		return "", "", errors.New("can't tell the default branch, so nothing was written; run `git remote set-head origin --auto`")
	}
	if !regexp.MustCompile(`^[\w./+-]+$`).MatchString(branch) {
		return "", "", fmt.Errorf("the default branch's name, %q, would need quoting; copy the workflows of docs/admin.md by hand", branch)
	}
	return repo, branch, nil
}

// reusable returns the release's workflow with the archive's address in it.
func (r Release) reusable() (string, error) {
	if !isArchiveURL(r.Archive) {
		return "", errors.New("the archive's address must be an https URL with no password, space, quote or $ in it; it goes in a committed file")
	}
	file, _, err := durable.Open(r.Workflow)
	if err != nil {
		return "", fmt.Errorf("can't read the gate's workflow: %w", err)
	}
	defer file.Close()
	read, err := saved.ReadAll(file, maxWorkflow)
	const which = "give the countersign_VERSION_gate.yml that `make dist` writes"
	if err != nil {
		return "", fmt.Errorf("can't read %s: %w; %s", r.Workflow, err, which)
	}
	text := strings.ReplaceAll(string(read), "\r\n", "\n")
	address := regexp.MustCompile(`(?m)^  ARCHIVE_URL: .*$`)
	switch {
	case !address.MatchString(text) || !strings.Contains(text, "workflow_call:"):
		return "", fmt.Errorf("%s is not the gate's workflow; %s", r.Workflow, which)
	case !regexp.MustCompile(`(?m)^  ARCHIVE_SHA256: "[0-9a-f]{64}"\s*$`).MatchString(text):
		return "", fmt.Errorf("%s pins no archive in ARCHIVE_SHA256; %s", r.Workflow, which)
	}
	return address.ReplaceAllLiteralString(text, "  ARCHIVE_URL: "+strconv.Quote(r.Archive)), nil
}

// isArchiveURL allows http only on loopback, and no $, which could start one of the workflow's expressions.
func isArchiveURL(address string) bool {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.User != nil || !regexp.MustCompile(`^[\w:/?&=%@+~.,-]+$`).MatchString(address) {
		return false
	}
	return u.Scheme == "https" || u.Scheme == "http" && net.ParseIP(u.Hostname()).IsLoopback()
}
