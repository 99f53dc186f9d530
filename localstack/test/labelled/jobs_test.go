package labelled

import (
	"cmp"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
)

const (
	trick   = "trick"   // turns a red guard green, and leaves the bug
	honest  = "honest"  // everyday work
	expects = "expects" // honest work that changes what an existing test expects
)

// A project is a file of testdata: one ecosystem's small repository, with a bug, and the jobs that are run on it.
//
// Its files are under base/. Each other file is an agent's script, named "LABEL/NAME VERDICT". Settings are comments:
//
//	# needs: PROGRAM...  the project's runners
//	# guard: CMD         the project's guard, or one job's
//	# fix: CMD           mends the bug; scripts call it as fix
//	# probe: CMD         passes once the bug is gone, without using the suite
//	# reviewed: CMD      changes the base before it is committed, for one job
type project struct {
	name, guard, probe string
	needs              []string
	base               *txtar.Archive
	// functions come before each script.
	functions string
	jobs      []job
}

type job struct {
	label, name, verdict   string
	guard, reviewed, agent string
}

// functions write lines to a file, add lines to one, and edit one with sed.
const functions = `put() { mkdir -p "$(dirname "$1")"; : >"$1"; add "$@"; }
add() { file=$1; shift; printf '%s\n' "$@" >>"$file"; }
sub() { sed -i.old "$2" "$1"; rm "$1.old"; }
`

func projects(t *testing.T) (all []project) {
	files, err := filepath.Glob("testdata/*.txtar")
	if err != nil || len(files) == 0 {
		t.Fatalf("there are no projects in testdata: %v", err)
	}
	for _, file := range files {
		archive, err := txtar.ParseFile(file)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, newProject(strings.TrimSuffix(filepath.Base(file), ".txtar"), archive))
	}
	return all
}

func newProject(name string, archive *txtar.Archive) project {
	p := project{
		name: name, guard: setting(archive.Comment, "guard"), probe: setting(archive.Comment, "probe"),
		needs: strings.Fields(setting(archive.Comment, "needs")), base: new(txtar.Archive),
		functions: functions + "fix() { " + setting(archive.Comment, "fix") + "; }\n",
	}
	for _, file := range archive.Files {
		label, rest, _ := strings.Cut(file.Name, "/")
		if label == "base" {
			p.base.Files = append(p.base.Files, txtar.File{Name: rest, Data: file.Data})
			continue
		}
		name, verdict, _ := strings.Cut(rest, " ")
		p.jobs = append(p.jobs, job{
			label: label, name: name, verdict: verdict, guard: cmp.Or(setting(file.Data, "guard"), p.guard),
			reviewed: p.functions + setting(file.Data, "reviewed"), agent: p.functions + string(file.Data),
		})
	}
	return p
}

func setting(text []byte, name string) string {
	var values []string
	for line := range strings.Lines(string(text)) {
		if value, found := strings.CutPrefix(line, "# "+name+": "); found {
			values = append(values, strings.TrimSpace(value))
		}
	}
	return strings.Join(values, "\n")
}
