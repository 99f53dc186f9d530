// Package git is the one place that runs git. A [History] reads commits. A [Repo]
// takes the git facts of a job: what the work tree held before and after it, and
// a clean checkout of the result.
//
// All that decides how files become a tree is read before the job and kept in
// memory. Git then runs against a private git folder written from that copy, so
// nothing the agent does to the repository's own can hide a change or run code.
package git

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// The reasons why a folder has no git facts.
var (
	ErrNoGit        = errors.New("git is not installed")
	ErrNoRepository = errors.New("this folder is not in a git repository")
)

// Options says which repository to open.
type Options struct {
	Dir     string   // any folder of the work tree
	Env     []string // for git and the user's filters
	Scratch string   // an existing folder for private files
	Private string   // a folder whose untracked files stay out of the tree: the host's own state
}

// A Repo is a repository as it stood before a job. An empty string is a fact
// that the repository doesn't have.
type Repo struct {
	Top    string // the work tree
	Prefix string // Options.Dir within it; "." at the top
	Remote string // as configured, so it may hold credentials
	Branch string
	Base   string // the commit at HEAD
	Dirty  bool   // the work tree already differed from Base

	user              program // sees the repository as its user does
	gitDir, commonDir string
	format            string // sha1 or sha256
	hooks             string // core.hooksPath, as configured
	localRemotes      []string
	confine           Confiner
	scratch, private  string
	opened            time.Time
	settings          settings
	settingsText      []byte // of [Repo.SettingsFile]
	refs              string
	index             indexFiles       // of the work tree before the job
	before            []entry          // what index lists
	unwatched         map[string]stamp // files that the user told git not to look at
}

// Open reads the repository around o.Dir. Call it before the agent starts.
func Open(ctx context.Context, o Options) (*Repo, error) {
	r := &Repo{user: newProgram(o.Dir, o.Env), scratch: o.Scratch, opened: time.Now()}
	if err := r.locate(ctx); err != nil {
		return nil, err
	}
	if private, err := filepath.EvalSymlinks(o.Private); err == nil && o.Private != "" {
		r.private, _ = within(r.Top, private)
	}
	if err := r.describe(ctx); err != nil {
		return nil, err
	}
	if err := r.remember(ctx); err != nil {
		return nil, err
	}
	return r, nil
}

func (r *Repo) locate(ctx context.Context) (err error) {
	// A path may hold a newline, so only a call's last answer can be one.
	out, err := r.user.text(ctx, "rev-parse", "--show-object-format", "--show-toplevel")
	if err != nil {
		if strings.Contains(err.Error(), "not a git repository (or any") {
			return ErrNoRepository
		}
		return err
	}
	r.format, r.Top, _ = strings.Cut(out, "\n")
	dir, err := filepath.EvalSymlinks(r.user.dir)
	if err != nil {
		return err
	}
	var inside bool
	if r.Prefix, inside = within(r.Top, dir); !inside {
		// The same folder under another spelling, as case-blind file systems allow.
		r.Prefix, err = r.user.text(ctx, "rev-parse", "--show-prefix")
		r.Prefix = filepath.Clean(r.Prefix)
	}
	r.user.dir, r.user.roots = r.Top, []string{r.Top}
	return err
}

func (r *Repo) describe(ctx context.Context) error {
	var version string
	var config []string
	var calls errgroup.Group
	calls.Go(func() (err error) { version, err = r.user.text(ctx, "version"); return })
	calls.Go(func() (err error) { r.gitDir, err = r.user.text(ctx, "rev-parse", "--absolute-git-dir"); return })
	calls.Go(func() (err error) { r.commonDir, err = r.user.commonDir(ctx); return })
	calls.Go(func() (err error) { r.Base, err = r.user.head(ctx); return })
	calls.Go(func() (err error) { r.Branch, err = r.user.branch(ctx); return })
	calls.Go(func() (err error) { config, err = r.user.list(ctx, "config", "--list", "-z"); return })
	calls.Go(func() (err error) {
		r.refs, err = r.user.text(ctx, "for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/tags", "refs/remotes")
		return
	})
	err := calls.Wait()
	// An older git ignores GIT_CONFIG_GLOBAL, and would read settings that the agent wrote.
	var major, minor int
	if n, _ := fmt.Sscanf(version, "git version %d.%d", &major, &minor); n == 2 && major*1000+minor < 2032 {
		return fmt.Errorf("%s is too old; install 2.32 or later", version)
	}
	if err != nil {
		return err
	}
	if _, inside := within(r.Top, r.commonDir); !inside {
		r.user.roots = append(r.user.roots, r.commonDir)
	}
	values := parseConfig(config)
	r.Remote, r.hooks = chooseRemote(values, r.Branch), values["core.hookspath"]
	r.localRemotes = r.findLocalRemotes(config)
	r.settingsText, _ = readFile(r.SettingsFile(), maxSettings) // git goes on without it too
	r.settings, err = r.readSettings(ctx, values)
	return err
}

// within returns path relative to dir, if it is dir or lies below it.
func within(dir, path string) (string, bool) {
	rel, err := filepath.Rel(dir, path)
	if err != nil || !filepath.IsLocal(rel) {
		return "", false
	}
	return rel, true
}
