package git

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

func runIn(t *testing.T, dir string, env []string, script string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, env
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

func openAfter(t *testing.T, script string) *Repo {
	t.Helper()
	top, env := t.TempDir(), []string{"HOME=" + t.TempDir(), "PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	runIn(t, top, env, script)
	r := newRepo(Options{Dir: top, Env: env, Scratch: t.TempDir()})
	if err := r.describe(t.Context()); err != nil {
		t.Fatal(err)
	}
	return r
}

func stageOf(t *testing.T, r *Repo) stage {
	t.Helper()
	index, err := readIndex(r.gitDir)
	if err != nil {
		t.Fatal(err)
	}
	s, err := r.newStage(index)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

const everyKind = `
	mkdir d; touch a ab abc abcd abcde abcdef abcdefg abcdefgh d/x 'tab	é'; chmod +x ab; ln -s a link; git add -A
	git update-index --add --cacheinfo "160000,$(git write-tree),module"
`

func TestAStageIsListedAsGitListsIt(t *testing.T) {
	const files = "git init -q" + everyKind
	for name, c := range map[string]struct {
		script string
		plain  bool
	}{
		"every kind":    {files, true},
		"sha256":        {"git init -q --object-format=sha256" + everyKind, true},
		"no index":      {"git init -q", false},
		"version 4":     {files + "git update-index --index-version 4", false},
		"split":         {files + "git update-index --split-index", false},
		"skipped":       {files + "git update-index --skip-worktree a", false},
		"assumed":       {files + "git update-index --assume-unchanged a", false},
		"intent to add": {files + "touch n; git add -N n", false},
		"offset table":  {files + "git -c index.threads=2 update-index --force-write-index", false},
		"conflict":      {files + `printf '100644 %s 2\tc\n' "$(git hash-object a)" | git update-index --index-info`, false},
		"long name":     {files + `git update-index --add --cacheinfo "100644,$(git hash-object a),$(printf %05000d 0)"`, false},
	} {
		t.Run(name, func(t *testing.T) {
			r := openAfter(t, c.script)
			s := stageOf(t, r)
			if _, plain := plainEntries(r.indexOf(s).files["index"], newHash(r.format).Size()); plain != c.plain {
				t.Errorf("plain is %v, want %v", plain, c.plain)
			}
			_, got, err := r.listStage(t.Context(), s)
			want, gitErr := s.entries(t.Context())
			if err != nil || gitErr != nil || !slices.Equal(got, want) {
				t.Errorf("got %v, %v; git lists %v, %v", got, err, want, gitErr)
			}
		})
	}
}

func TestADamagedIndexIsReadAsGitReadsItOrLeftToGit(t *testing.T) {
	r := openAfter(t, "git init -q"+everyKind)
	s := stageOf(t, r)
	sound, idSize := r.indexOf(s).files["index"], newHash(r.format).Size()
	for size := range sound {
		plainEntries(sound[:size], idSize) // none may panic
	}
	random, compared := rand.New(rand.NewPCG(1, 1)), 0
	for range 300 {
		index := slices.Clone(sound)
		at := random.IntN(len(index))
		index[at] ^= 1 << random.IntN(8)
		got, plain := plainEntries(index, idSize)
		if !plain {
			continue
		}
		if err := os.WriteFile(filepath.Join(s.folder, "index"), index, 0o600); err != nil {
			t.Fatal(err)
		}
		// Git may refuse what it finds in an extension, and then writes no tree either.
		if want, err := s.entries(t.Context()); err == nil {
			compared++
			if !slices.Equal(got, want) {
				t.Errorf("with byte %d changed, got %v; git lists %v", at, got, want)
			}
		}
	}
	if compared < 100 {
		t.Errorf("only %d were compared", compared)
	}
}

func TestNoLinkLeadsToAnIndexOutsideTheScratchFolder(t *testing.T) {
	r := openAfter(t, "git init -q"+everyKind)
	s := stageOf(t, r)
	s.remove()
	if err := os.Symlink(r.gitDir, s.folder); err != nil {
		t.Fatal(err)
	}
	if index := r.indexOf(s).files["index"]; index != nil {
		t.Errorf("read %d bytes", len(index))
	}
}
