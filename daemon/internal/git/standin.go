package git

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// stores are the parts of a git folder that a step shares with the user. They are large, and hold only data.
var stores = []string{"objects", "lfs", "reftable"}

// copiedFolders are the others in which git writes. Those of other tools are shared, read-only.
var copiedFolders = strings.Fields(`refs logs info hooks worktrees modules rebase-merge rebase-apply sequencer rr-cache`)

// noUpkeep stops git from starting work in the background, which the step's end would kill with its locks held.
const noUpkeep = "\n[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n[receive]\n\tautogc = false\n"

// noRepack makes gc and repack fail with this value as their reason: they would remove the objects of commits that the user
// makes meanwhile, whose refs the step can't see. extensions.preciousObjects would do, but some libraries then refuse the repository.
const noRepack = "[repack]\n\tpackKeptObjects = a Countersign job shares its objects, so run gc and repack after it\n"

// noPrune does the same for prune, which since git 2.42 runs this command before it removes an object.
const noPrune = "[gc]\n\trecentObjectsHook = \"echo a Countersign job shares its objects, so run prune after it >&2; false\"\n"

// A StandIn is a private copy of a git folder, for a step to write in the place of the user's.
// Nothing that the step leaves there reaches the user's folder, but for the data that [StandIn.Keep] takes back.
type StandIn struct {
	StandInOptions
	// Mounts complete the copy.
	Mounts []Mount

	gitDirs map[string]bool        // the folder itself, and those of its worktrees and submodules
	files   map[string]copiedFile  // by path in the folder
	refs    map[string]Refs        // as both sides last had them, by git folder
	indexes map[string]string      // the same, by path in the folder
	modes   map[string]fs.FileMode // of the folders of objects
	user    folder
	private folder
	git     program
}

// StandInOptions say what to copy. Their paths are absolute and free of links.
type StandInOptions struct {
	// Folder is the user's, and Dir a new folder for the copy.
	Folder, Dir string
	// WorkTree is the job's, and GitDir the git folder that belongs to it.
	WorkTree, GitDir string
	// Settings returns the text that the step finds in one of git's settings files.
	Settings func(path string, text []byte) []byte
}

// A Mount shows the host's Source at Path.
type Mount struct {
	Path, Source string
	Writable     bool
}

type copiedFile struct{ original, copy fs.FileInfo }

// NewStandIn copies a git folder.
func NewStandIn(o StandInOptions) (*StandIn, error) {
	s := &StandIn{StandInOptions: o, gitDirs: map[string]bool{}, files: map[string]copiedFile{}, refs: map[string]Refs{}}
	s.git, s.modes, s.indexes = newProgram("/", nil), map[string]fs.FileMode{}, map[string]string{}
	s.Mounts = []Mount{{o.Folder, o.Dir, true}}
	if err := s.copyFolder(".", true); err != nil {
		return nil, err
	}
	private, err := os.OpenRoot(o.Dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = private.Close() }()
	for dir := range s.gitDirs {
		s.refs[dir], err = folder{private}.readRefs(dir)
		if err != nil {
			return nil, err
		}
	}
	return s, os.WriteFile(o.Dir+OriginSuffix, []byte(o.Folder), 0o600)
}

// copyFolder copies a folder that, if mayBeGitDir, is a git folder or has some below it.
func (s *StandIn) copyFolder(dir string, mayBeGitDir bool) error {
	entries, err := os.ReadDir(filepath.Join(s.Folder, dir))
	if isAbsent(err) { // the user's own git is at work
		return nil
	} else if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(s.Dir, dir), 0o700); err != nil {
		return err
	}
	isGitDir := mayBeGitDir && (dir == "." || exists(filepath.Join(s.Folder, dir, "HEAD")))
	if isGitDir {
		s.gitDirs[dir] = true
	}
	// Loose refs come before packed-refs, so that none is missed while git packs them.
	for _, entry := range slices.Backward(entries) {
		base, name := entry.Name(), path.Join(dir, entry.Name())
		original := filepath.Join(s.Folder, name)
		switch {
		case strings.HasSuffix(base, ".lock"), path.Base(dir) == "hooks" && !mayBeGitDir && strings.HasSuffix(base, ".sample"):
		case isGitDir && (base == "config" || base == "config.worktree"):
			err = s.copySettings(name)
		case !entry.IsDir():
			err = s.copyFile(name)
		case !isGitDir:
			err = s.copyFolder(name, mayBeGitDir)
		case slices.Contains(copiedFolders, base):
			err = s.copyFolder(name, base == "worktrees" || base == "modules")
		case base == "objects":
			err = s.shareObjects(name)
		default:
			s.Mounts = append(s.Mounts, Mount{original, original, slices.Contains(stores, base)})
		}
		if err != nil && !isAbsent(err) {
			return err
		}
	}
	return nil
}

func (s *StandIn) copySettings(name string) error {
	original := filepath.Join(s.Folder, name)
	text, err := os.ReadFile(original)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(s.Dir, name), s.Settings(original, append(text, noUpkeep+noRepack+noPrune...)), 0o600)
}

// shareObjects shares all but info, whose list of alternates leads git into other repositories.
func (s *StandIn) shareObjects(name string) error {
	objects, info := filepath.Join(s.Folder, name), filepath.Join(s.Dir+".info", name)
	if err := errors.Join(os.MkdirAll(objects+"/info", 0o777), os.MkdirAll(info, 0o700)); err != nil { //nolint:gosec // as git makes it
		return err
	}
	store, err := os.Stat(objects)
	if err != nil {
		return err
	}
	s.modes[name] = store.Mode()
	s.Mounts = append(s.Mounts, Mount{objects, objects, true}, Mount{objects + "/info", info, true})
	_, err = CopyEntry(objects+"/info/alternates", info+"/alternates")
	return err
}

func (s *StandIn) copyFile(name string) error {
	private := filepath.Join(s.Dir, name)
	original, err := CopyEntry(filepath.Join(s.Folder, name), private)
	if err != nil || !original.Mode().IsRegular() {
		return err
	}
	made, err := os.Lstat(private)
	s.agree(name, copiedFile{original, made})
	return err
}

// agree notes that both sides have the same file. It keeps the user's text of the job's own index, to tell a refresh from a change.
func (s *StandIn) agree(name string, both copiedFile) {
	s.files[name] = both
	if original := filepath.Join(s.Folder, name); original == filepath.Join(s.GitDir, "index") {
		text, err := os.ReadFile(original)
		s.indexes[name] = string(text)
		if now, _ := os.Lstat(original); err != nil || !unchanged(both.original, now) {
			delete(s.indexes, name)
		}
	}
}

// CopyEntry copies a link, or a file with its mode and time, and describes the original. It passes over all else.
func CopyEntry(from, to string) (fs.FileInfo, error) {
	info, err := os.Lstat(from)
	if err != nil {
		return nil, err
	}
	if info.Mode().Type() == fs.ModeSymlink {
		target, err := os.Readlink(from)
		return info, errors.Join(err, os.Symlink(target, to))
	} else if !info.Mode().IsRegular() {
		return info, nil
	}
	source, err := os.OpenFile(from, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = source.Close() }()
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return nil, err
	}
	_, err = io.Copy(target, source)
	// Git trusts the index only about files that are older than it.
	return info, errors.Join(err, target.Close(), os.Chtimes(to, time.Time{}, info.ModTime()))
}

// unchanged reports whether two descriptions, nil for no file, are of the same content.
func unchanged(a, b fs.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}
