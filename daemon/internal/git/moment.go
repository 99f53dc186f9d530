package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/record"
)

// A Moment is a work tree at one time, with all about it that can't be read later. It can be kept as JSON.
type Moment struct {
	// Tree has the uncommitted files too.
	Tree string `json:"tree"`
	// Head is the commit at HEAD, and Branch the one that HEAD is on.
	Head   string `json:"head,omitzero"`
	Branch string `json:"branch,omitzero"`
	// Merging is the commit that an unfinished merge takes in.
	Merging string `json:"merging,omitzero"`
	// Refs has a line "<name> <value>" for each. There can be thousands, and few readers of a moment need them.
	Refs string `json:"refs,omitzero"`
	// HeadLog is the size of HEAD's log.
	HeadLog int64 `json:"head_log,omitzero"`
	// Stashes are the newest commits of the stash.
	Stashes []string `json:"stashes,omitempty"`
	// Large has the ids of the untracked files that Tree names, but that are too large to store.
	Large []string `json:"large,omitempty"`

	// Remote may hold credentials.
	Remote     string `json:"remote,omitzero"`
	RemoteName string `json:"remote_name,omitzero"`
	// GitDir and CommonDir lead to the objects even after a linked worktree has been removed.
	GitDir    string `json:"git_dir"`
	CommonDir string `json:"common_dir"`

	// Confined is set when an agent in a sandbox could move the refs, so that they vouch for no new commit.
	Confined bool `json:"confined,omitzero"`
	// Review is left to a caller that follows the policy ref itself.
	Review Reviewed `json:"review,omitzero"`
}

// Reviewed is the history that counts as reviewed: the policy ref, its commit, and the merge base of that and HEAD.
type Reviewed struct {
	Ref    string `json:"ref"`
	Tip    string `json:"tip"`
	Commit string `json:"commit"`
}

// Position returns where the refs and HEAD stood.
func (m Moment) Position() Position {
	p := Position{Refs: Refs{}, Head: m.Head, Branch: m.Branch, Merging: m.Merging}
	for line := range strings.Lines(m.Refs) {
		name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		p.Refs[name] = value
	}
	return p
}

// TakeMoment takes the work tree at top as its user's git sees it, and changes neither the index nor a ref.
// Any number of processes may call it at once.
func TakeMoment(ctx context.Context, home state.Home, top string) (Moment, error) {
	scratch, err := newScratch(home)
	if err != nil {
		return Moment{}, err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	r := newRepo(Options{Dir: top, Env: os.Environ(), Scratch: scratch, Private: home.Dir})
	load := sync.OnceValue(func() *survey { return loadSurvey(home.Survey(top)) })
	go load()
	if err := r.describe(ctx); err != nil {
		return Moment{}, err
	}
	last, settings := load(), fmt.Sprint(r.Top, r.format, r.settings.config, r.settings.attributeFiles())
	if last != nil && last.Settings != settings {
		last = nil
	}
	m, next, err := r.moment(ctx, last, surveyor{Repo: r, trusting: true})
	if err != nil {
		return Moment{}, err
	}
	if last == nil {
		removeStale(home)
	}
	next.Settings = settings
	if !next.equal(last) {
		next.save(home.Survey(top), scratch)
	}
	return m, nil
}

// moments is what a [Repo] keeps from one moment for the next.
type moments struct {
	sync.Mutex
	last *survey
}

// Moment takes the work tree as it is now, under the settings that it had when r was opened. The agent may be running.
func (r *Repo) Moment(ctx context.Context) (Moment, error) {
	r.moments.Lock()
	defer r.moments.Unlock()
	m, next, err := r.moment(ctx, r.moments.last, surveyor{Repo: r})
	if err != nil {
		return Moment{}, err
	}
	r.moments.last, m.Confined = next, r.confine != nil
	return m, nil
}

func (r *Repo) moment(ctx context.Context, last *survey, s surveyor) (Moment, *survey, error) {
	var at knownPosition
	if last != nil {
		at = last.Position
	}
	var calls errgroup.Group
	calls.Go(func() error { return r.refresh(ctx, &at) })
	next, err := s.survey(ctx, last)
	if _, fifo := errors.AsType[fifoError](err); err != nil && !fifo && ctx.Err() == nil {
		next, err = s.survey(ctx, last) // git gives up on a file that changes while it reads it
	}
	if err := cmp.Or(err, calls.Wait()); err != nil {
		return Moment{}, nil, err
	}
	next.Position = at
	m := Moment{
		Tree: next.Tree, Head: at.Head, Branch: at.Branch, Merging: at.Merging, Refs: at.Refs,
		Stashes: r.stashes(), Remote: r.Remote, RemoteName: r.RemoteName, GitDir: r.gitDir, CommonDir: r.commonDir,
	}
	if info, err := os.Stat(headLog(r.gitDir)); err == nil {
		m.HeadLog = info.Size()
	}
	for _, f := range next.files {
		if f.large {
			m.Large = append(m.Large, f.held().ID)
		}
	}
	return m, next, nil
}

// A knownPosition is a [Position] as a moment has it, with the stamps of the files that held it.
type knownPosition struct {
	Head, Branch, Merging, Refs string
	Files                       map[string]stamp
}

func (r *Repo) refresh(ctx context.Context, known *knownPosition) error {
	files := r.refFiles()
	if files != nil && maps.Equal(files, known.Files) {
		return nil
	}
	p, err := r.user.with("GIT_DIR=" + r.gitDir).position(ctx)
	var refs strings.Builder
	for name, value := range p.Refs {
		refs.WriteString(name + " " + value + "\n")
	}
	text := func(s string) string { return strings.ToValidUTF8(s, "\ufffd") } // JSON holds no other
	*known = knownPosition{p.Head, text(p.Branch), p.Merging, text(refs.String()), files}
	return err
}

// stashes reads the stash's log, which is the only place that names its older commits.
func (r *Repo) stashes() (ids []string) {
	const most = 20
	log, _ := readFile(filepath.Join(r.commonDir, "logs", "refs", "stash"), maxSettings) // without it, a pop counts as work
	for line := range strings.Lines(string(log)) {
		if fields := strings.SplitN(line, " ", 3); len(fields) == 3 && record.IsObjectID(fields[1]) {
			ids = append(ids, fields[1])
		}
	}
	slices.Reverse(ids)
	return ids[:min(len(ids), most)]
}
