package git

import (
	"slices"
	"testing"
)

func TestGitFindsAsMuchAmongTheSweptAndStrayPathsAsEverywhere(t *testing.T) {
	const old = `git init -q; mkdir -p d/e f out; for name in a b d/x d/e/y f/z out/kept; do echo $name >$name; done; ln -s a link
		touch empty; printf '*.log\nout/\n' >.gitignore
		touch -h -t 202001010000 a b d/x d/e/y f/z link empty out/kept .gitignore; git add -fA
	`
	const nested = `git init -q $dir; git -C $dir -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m one;`
	for name, c := range map[string]struct {
		setup, agent string
		// differs are the paths that must be found changed, gone or added.
		differs []string
	}{
		"nothing":                {},
		"an edit":                {agent: "echo more >>a", differs: []string{"a"}},
		"the same size and time": {agent: "echo c >a; touch -t 202001010000 a", differs: []string{"a"}},
		"a mode":                 {agent: "chmod +x b", differs: []string{"b"}},
		"a mode in the index":    {setup: "git update-index --chmod=+x b", differs: []string{"b"}},
		"a link for a file":      {agent: "ln -sf a b", differs: []string{"b"}},
		"a file for a link":      {agent: "rm link; printf a >link", differs: []string{"link"}},
		"removals":               {agent: "rm -r a f", differs: []string{"a", "f/z"}},
		"a folder swapped":       {setup: "mkdir g; echo g/z >g/z; touch -r f/z g/z", agent: "rm -r f; mv g f", differs: []string{"f/z"}},
		"as new as the index":    {setup: "touch -t 203501010000 a; git add a"},
		"a link for a folder":    {agent: "mv f moved; ln -s moved f", differs: []string{"f", "f/z", "moved/z"}},
		"a folder for a file":    {agent: "rm a; mkdir a; touch a/n a/n.log", differs: []string{"a", "a/n"}},
		"a file for a folder":    {agent: "rm -r f; touch f", differs: []string{"f", "f/z"}},
		"a FIFO":                 {agent: "rm a; mkfifo a", differs: []string{"a"}},
		"names like patterns":    {agent: `touch ':!b' 'd/*' 'f/[z]\'`, differs: []string{":!b", "d/*", `f/[z]\`}},
		"a new folder":           {agent: "mkdir -p d/n/m; touch d/n/m/o d/n/o.log", differs: []string{"d/n/m/o"}},
		"an ignored folder":      {agent: "mkdir out/n; touch out/n/o"},
		"many new files":         {agent: "for n in $(seq 70); do touch d/$n.log; done; touch f/n", differs: []string{"f/n"}},
		"a nested repository":    {agent: "dir=d/n;" + nested, differs: []string{"d/n"}},
		"one over tracked files": {agent: "dir=f;" + nested + "touch f/n", differs: []string{"f/n"}},
		"a submodule's commit":   {setup: "dir=m;" + nested + "git add m", agent: "dir=m;" + nested, differs: []string{"m"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := openAfter(t, old+c.setup+"\nsleep 0.02") // so that an edit gets another change time
			s := stageOf(t, r)
			index, entries, err := r.listStage(t.Context(), s)
			if err != nil {
				t.Fatal(err)
			}
			runIn(t, r.Top, r.user.env, c.agent)
			swept := r.sweep(index, entries)
			if unchanged := swept.paths(entries, fileUnchanged); !slices.Contains(unchanged, "d/e/y") || !slices.Contains(unchanged, "empty") {
				t.Errorf("git is spared only %q", unchanged)
			}
			got, err := r.findPending(t.Context(), s, entries, swept)
			if err != nil {
				t.Fatal(err)
			}
			if differs := slices.Sorted(slices.Values(slices.Concat(got.gone, got.changed, got.added))); !slices.Equal(differs, c.differs) {
				t.Errorf("got %+v, want %q", got, c.differs)
			}
			ignored, err := s.ignored(t.Context(), r.strays(entries))
			all, allErr := s.ignored(t.Context(), everywhere)
			if err != nil || allErr != nil || !slices.Equal(ignored, all) {
				t.Errorf("the ignored files are %q, %v; want %q, %v", ignored, err, all, allErr)
			}
		})
	}
}
