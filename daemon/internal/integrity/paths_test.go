package integrity

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/countersign/countersign/shared/record"
)

func TestPolicyPathsStartAtTheNearestRoot(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	must(t, os.Mkdir(dir+"/real", 0o700))
	must(t, os.Symlink("real", dir+"/link"))
	roots := Roots{Repo: dir + "/real//repo/", Home: dir + "/link", User: "/"}
	for path, want := range map[string]string{
		"/link/a": "$KOLO_HOME/a", "/real/a": "$KOLO_HOME/a", "/real/repo/a": "a", "/real/repo2/a": "$KOLO_HOME/repo2/a",
		"/real/repo/~/a": "./~/a", "/real2/a": dir + "/real2/a",
	} {
		if got, _ := Policy([]record.PolicyFile{{Path: dir + path}}, roots); got[0].Path != want {
			t.Errorf("%s is written %s, want %s", path, got[0].Path, want)
		}
	}
}

func TestRemoveTakesAFolderByAnySpelling(t *testing.T) {
	for _, spelling := range []string{"/p", "//x/../p/", "/link"} {
		h := newHome(t)
		inside := write(t, h, "p/a.md", "a")
		write(t, h, "p2/a.md", "a")
		must(t, os.Symlink("p", h.Dir+"/link"))
		_, err := Init(t.Context(), h, []string{"p", "p2"}, false, Options{})
		must(t, err)
		c, err := Remove(h, []string{h.Dir + spelling})
		if err != nil || len(c.Files) != 1 || c.Files[0].Path != inside {
			t.Errorf("%s: got %v, %v", spelling, c.Files, err)
		}
	}
}
