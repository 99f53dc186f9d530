package git

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/fspath"
	"github.com/countersign/countersign/shared/record"
)

// symbolicPrefix starts the value of a ref that names another.
const symbolicPrefix = "ref: "

// Refs are branches, tags and remote-tracking branches by their full names.
// A value is an object id or, for a symbolic ref, "ref: " and its target.
type Refs map[string]string

func (g program) refs(ctx context.Context) (Refs, error) {
	out, err := g.text(ctx, "for-each-ref", "--format=%(refname) %(objectname) %(symref)", "refs/heads", "refs/tags", "refs/remotes")
	refs := Refs{}
	for line := range strings.Lines(out) {
		switch fields := strings.Fields(line); len(fields) {
		case 2:
			refs[fields[0]] = fields[1]
		case 3:
			refs[fields[0]] = symbolicPrefix + fields[2]
		}
	}
	return refs, err
}

// Find returns the full name of the ref that git would take a name for, or "".
func (refs Refs) Find(name string) string {
	for _, full := range []string{
		name, "refs/" + name, "refs/tags/" + name, "refs/heads/" + name, "refs/remotes/" + name, "refs/remotes/" + name + "/HEAD",
	} {
		if refs[full] != "" {
			return full
		}
	}
	return ""
}

// Target returns the ref that a symbolic ref names, and any other ref itself.
func (refs Refs) Target(full string) string {
	if target, symbolic := strings.CutPrefix(refs[full], symbolicPrefix); symbolic {
		return target
	}
	return full
}

// ids returns the objects that the refs point at.
func (refs Refs) ids() (ids []string) {
	for _, value := range refs {
		if record.IsObjectID(value) {
			ids = append(ids, value)
		}
	}
	return ids
}

// A Position is where a repository's refs and HEAD stand.
type Position struct {
	Refs Refs
	// Head is "" when it names no commit.
	Head, Branch string
	// Merging is the commit that an unfinished merge takes in, or "".
	Merging string
}

// Position reads the refs as they are now. A job may have put anything there. Beside an error, it has what could be read.
func (r *Repo) Position(ctx context.Context) (p Position, err error) {
	files := r.refFiles()
	if files != nil && maps.Equal(files, r.positionFiles) {
		return r.position, nil
	}
	p, err = r.user.with("GIT_DIR=" + r.gitDir).position(ctx)
	if err == nil {
		r.position, r.positionFiles = p, files
	}
	return p, err
}

// Position reads the refs, and returns them with the work tree's git folder and the common one.
func (h History) Position(ctx context.Context) (p Position, gitDirs []string, err error) {
	g, gitDirs := h.git(), make([]string, 2)
	var calls errgroup.Group
	into(&calls, &p, func() (Position, error) { return g.position(ctx) })
	into(&calls, &gitDirs[0], func() (string, error) { return g.gitDir(ctx) })
	into(&calls, &gitDirs[1], func() (string, error) { return g.commonDir(ctx) })
	err = calls.Wait()
	return p, gitDirs, err
}

func (g program) position(ctx context.Context) (p Position, err error) {
	var calls errgroup.Group
	into(&calls, &p.Refs, func() (Refs, error) { return g.refs(ctx) })
	into(&calls, &p.Head, func() (string, error) { return g.head(ctx) })
	into(&calls, &p.Branch, func() (string, error) { return g.branch(ctx) })
	into(&calls, &p.Merging, func() (string, error) { return g.commitID(ctx, "MERGE_HEAD") })
	err = calls.Wait()
	return p, err
}

// BeforePush returns where a remote-tracking ref was before the first push from this clone since it was at a
// commit, or "" if its log shows no such push.
func (r *Repo) BeforePush(ctx context.Context, trackingRef, since string) (string, error) {
	log, err := r.refLog(ctx, trackingRef)
	before, _ := beforePush(log, since)
	return before, err
}

// A refMove is a line of a ref's log.
type refMove struct{ to, cause string }

// refLog returns a ref's moves, the newest first.
func (r *Repo) refLog(ctx context.Context, ref string) (log []refMove, err error) {
	g := r.user.with("GIT_DIR=" + r.gitDir)
	out, err := g.text(ctx, "log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", ref, "--")
	for line := range strings.Lines(out) {
		id, cause, _ := strings.Cut(strings.TrimSpace(line), " ")
		log = append(log, refMove{id, cause})
	}
	return log, err
}

func beforePush(log []refMove, since string) (before string, pushed bool) {
	afterPush := false
	for _, move := range log {
		if move.to == since {
			break
		}
		if afterPush {
			before = move.to
		}
		afterPush = move.cause == "update by push"
		if afterPush {
			before, pushed = since, true
		}
	}
	return before, pushed
}

// FullName returns the ref that a name such as @{upstream} stands for, or "".
func (r *Repo) FullName(ctx context.Context, name string) string {
	full, _ := r.user.text(ctx, "rev-parse", "--verify", "--quiet", "--symbolic-full-name", "--end-of-options", name) // resolving it says why
	return full
}

// refFiles stamps the files that hold the refs, which costs less than the sandboxes that asking git would start.
// It returns nil if they could change and keep those stamps: one is a link, or was written within this tick.
func (r *Repo) refFiles() map[string]stamp {
	now, files := time.Now(), map[string]stamp{}
	for _, dir := range slices.Compact(r.GitDirs()) {
		for _, name := range []string{"HEAD", "MERGE_HEAD", "packed-refs", "refs", "reftable"} {
			err := filepath.WalkDir(filepath.Join(dir, name), func(path string, entry fs.DirEntry, err error) error {
				if err != nil {
					return durable.UnlessAbsent(err)
				}
				files[path] = stampOf(path)
				if entry.Type() == fs.ModeSymlink || files[path].since(now) {
					return errors.ErrUnsupported
				}
				return nil
			})
			if err != nil {
				return nil
			}
		}
	}
	return files
}

// askTimeout is how long a remote may take to say where a branch is.
const askTimeout = 15 * time.Second

// connectionKeys begin the settings that say how to reach a remote.
var connectionKeys = []string{"core.sshcommand", "ssh.", "http.", "credential.", "url.", "protocol."}

// AskRemote returns where the remote itself has the branch that a remote-tracking ref follows, or "" if
// it can't be asked. Git runs outside the sandbox, as it needs the user's credentials, and so it goes
// by the settings that were read before the job. No search path of env may lead into the work tree.
func (r *Repo) AskRemote(ctx context.Context, trackingRef string, env []string) string {
	name, tracks := strings.CutPrefix(trackingRef, "refs/remotes/")
	remote, branch, _ := strings.Cut(name, "/")
	url := r.config["remote."+remote+".url"]
	if path, local := strings.CutPrefix(url, "file://"); local || !strings.Contains(url, ":") {
		url = fspath.Real(r.configuredPath(path)) // for no URL, the work tree
	}
	if !tracks || fspath.Inside(url, r.Top) || fspath.Inside(url, r.commonDir) {
		return ""
	}
	dir, err := os.MkdirTemp(r.scratch, "ask-")
	if err != nil {
		return ""
	}
	defer func() { _ = os.RemoveAll(dir) }()

	g := program{path: r.user.path, dir: dir, env: slices.Concat(WithoutGit(env), safeEnv)}.with("GIT_DIR="+dir, "GIT_TERMINAL_PROMPT=0")
	config := maps.Clone(r.config)
	maps.DeleteFunc(config, func(key, _ string) bool {
		return !slices.ContainsFunc(connectionKeys, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	})
	err = errors.Join(os.Mkdir(dir+"/objects", 0o700), os.Mkdir(dir+"/refs", 0o700),
		os.WriteFile(dir+"/HEAD", []byte("ref: refs/heads/main\n"), 0o600), os.WriteFile(dir+"/config", formatConfig(config), 0o600))
	if err != nil {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	out, _ := g.text(ctx, "ls-remote", "--", url, "refs/heads/"+branch) // with no answer, nothing is confirmed
	for line := range strings.Lines(out) {
		if id, ref, _ := strings.Cut(strings.TrimSpace(line), "\t"); ref == "refs/heads/"+branch {
			return id
		}
	}
	return ""
}
