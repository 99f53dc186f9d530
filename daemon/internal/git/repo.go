// Package git is the one place that runs git. A [History] reads commits. A [Repo]
// takes the git facts of a job: what the work tree held before and after it, and
// a clean checkout of the result.
//
// All that decides how files become a tree is read before the job and kept in
// memory. Git then runs against a private git folder written from that copy, so
// nothing the agent does to the repository's own can hide a change or run code.
package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/countersign/countersign/daemon/internal/fspath"
	"github.com/countersign/countersign/daemon/internal/state"
)

// The reasons why a folder has no git facts.
var (
	ErrNoGit        = errors.New("git is not installed")
	ErrNoRepository = errors.New("this folder is not in a git repository")
)

// Options says which repository to open. Its paths are absolute.
type Options struct {
	Dir     string   // any folder of the work tree
	Env     []string // for git and the user's filters
	Scratch string   // an existing folder for private files
	Private string   // a folder whose untracked files stay out of the tree: the host's own state
	// Exclusive keeps other jobs out of the work tree until [Repo.Close].
	Exclusive bool
	// ReadOnly keeps what is made of uncommitted files in Scratch. Such a Repo is for looking at, and not for a job.
	ReadOnly bool
}

// A Repo is a repository as it stood before a job. An empty string is a fact
// that the repository doesn't have.
type Repo struct {
	Top    string // the work tree
	Prefix string // Options.Dir within it; "." at the top
	Remote string // the URL that names it, which may hold credentials
	// RemoteName is that remote's name: origin, if there is one.
	RemoteName string
	Branch     string
	Base       string // the commit at HEAD
	Merging    string // the commit that an unfinished merge takes in
	// BaseTree is the work tree, uncommitted files included.
	BaseTree string
	Dirty    bool // the work tree already differed from Base
	Refs     Refs

	user              program // sees the repository as its user does
	gitDir, commonDir string
	format            string // sha1 or sha256
	hooks             string // core.hooksPath, as configured
	localRemotes      []string
	confine           Confiner
	covered           bool // see [Repo.Confine]
	scratch, private  string
	opened            time.Time
	settings          settings
	config            map[string]string // all of the user's settings
	configItems       []string          // the same, with every value of a repeated key
	position          Position          // as last read
	positionFiles     map[string]stamp  // what held it then
	committedTree     string            // Base's
	locked            *os.File
	worktreesBefore   map[string]worktree
	stashBefore       int64
	index             indexFiles        // of the work tree before the job
	before            []entry           // what index lists
	straysBefore      []string          // every file that index lacked is at or below one
	unwatched         map[string]stamp  // files that git is told not to look at
	large             map[string]string // the ids of the untracked files that aren't stored, by path
	unstored          []string          // the ids of such files, whatever their paths
	dirty             []string          // the files that were stored before the job
	home              state.Home
	readOnly          bool
	ownScratch        bool // it goes with [Repo.Close]
	moments           *moments
	ignoredBefore     func() ([]string, error) // waits for [Repo.ListIgnored]
}

// Open reads the repository around o.Dir. Call it before the agent starts.
func Open(ctx context.Context, o Options) (*Repo, error) {
	r := newRepo(o)
	if err := r.describe(ctx); err != nil {
		return nil, err
	}
	at, err := r.Position(ctx)
	if err != nil {
		return nil, err
	}
	r.Refs, r.Base, r.Branch, r.Merging = at.Refs, at.Head, at.Branch, at.Merging
	if o.Exclusive {
		if err := r.lock(); err != nil {
			return nil, err
		}
	}
	r.worktreesBefore, r.stashBefore = r.worktrees(), r.stashSize()
	if err := r.indexBefore(ctx); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func newRepo(o Options) *Repo {
	return &Repo{
		user: newProgram(o.Dir, o.Env), scratch: o.Scratch, home: state.Home{Dir: o.Private}, opened: time.Now(),
		readOnly: o.ReadOnly, moments: &moments{},
	}
}

func (r *Repo) locate(ctx context.Context) (err error) {
	out, err := r.user.text(ctx, "rev-parse", "--show-object-format", "--show-toplevel", "--absolute-git-dir",
		"--path-format=absolute", "--git-common-dir")
	if err != nil {
		if strings.Contains(err.Error(), "not a git repository (or any") {
			return ErrNoRepository
		}
		return err
	}
	r.format, out, _ = strings.Cut(out, "\n")
	if paths := strings.Split(out, "\n"); len(paths) == 3 {
		r.Top, r.gitDir, r.commonDir = paths[0], paths[1], paths[2]
	} else { // one of them holds a newline
		var calls errgroup.Group
		into(&calls, &r.Top, func() (string, error) { return r.user.text(ctx, "rev-parse", "--show-toplevel") })
		into(&calls, &r.gitDir, func() (string, error) { return r.user.gitDir(ctx) })
		into(&calls, &r.commonDir, func() (string, error) { return r.user.commonDir(ctx) })
		if err := calls.Wait(); err != nil {
			return err
		}
	}
	var inside bool
	r.Prefix, inside = fspath.Rel(fspath.Real(r.user.dir), r.Top)
	if !inside {
		// The same folder under another spelling, as case-blind file systems allow.
		r.Prefix, err = r.user.text(ctx, "rev-parse", "--show-prefix")
		r.Prefix = filepath.Clean(r.Prefix)
	}
	r.user.dir, r.user.roots = r.Top, []string{r.Top}
	return err
}

// describe finds the repository, and reads its settings.
func (r *Repo) describe(ctx context.Context) error {
	var version string
	var config []string
	var calls errgroup.Group
	g := r.user
	into(&calls, &version, func() (string, error) { return g.text(ctx, "version") })
	into(&calls, &config, func() ([]string, error) { return g.list(ctx, "config", "--list", "-z") })
	err := r.locate(ctx)
	others := calls.Wait()
	// Finding a FIFO frees every git that waits on it, and one of them may then see no repository.
	if errors.As(others, new(fifoError)) {
		return others
	}
	err = cmp.Or(err, others)
	// An older git ignores GIT_CONFIG_GLOBAL, and would read settings that the agent wrote.
	var major, minor int
	if n, _ := fmt.Sscanf(version, "git version %d.%d", &major, &minor); n == 2 && major*1000+minor < 2032 {
		return fmt.Errorf("%s is too old; install 2.32 or later", version)
	}
	if err != nil {
		return err
	}
	if private, err := fspath.Follow(r.home.Dir, fspath.OnDisk); err == nil && filepath.IsAbs(r.home.Dir) && private.End != r.Top {
		r.private, _ = fspath.Rel(private.End, r.Top)
	}
	if !fspath.Inside(r.commonDir, r.Top) {
		r.user.roots = append(r.user.roots, r.commonDir)
	}
	r.config, r.configItems = parseConfig(config), config
	remote := findRemote(config, g.getenv("HOME"))
	r.Remote, r.RemoteName, r.hooks = remote.url, remote.name, r.config["core.hookspath"]
	r.localRemotes = r.findLocalRemotes(config)
	r.settings, err = r.readSettings(ctx, r.config)
	return err
}

// into runs call beside the group's other calls, and stores its result.
func into[T any](calls *errgroup.Group, result *T, call func() (T, error)) {
	calls.Go(func() (err error) {
		*result, err = call()
		return err
	})
}
