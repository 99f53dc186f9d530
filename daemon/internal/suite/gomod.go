package suite

import (
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
)

func mergeGoMod(m merging) (string, error) {
	reviewed, reviewedErr := modfile.Parse("go.mod", []byte(m.reviewed), nil)
	job, jobErr := modfile.Parse("go.mod", []byte(m.job), nil)
	if err := errors.Join(reviewedErr, jobErr); err != nil {
		return "", err
	}
	added := map[string]bool{}
	for _, r := range job.Require {
		added[r.Mod.Path] = true
	}
	for _, r := range reviewed.Require {
		delete(added, r.Mod.Path)
	}
	for _, r := range reviewed.Replace {
		delete(added, r.Old.Path)
	}
	// A module at a longer path takes over that part of an existing one.
	for _, r := range reviewed.Require {
		maps.DeleteFunc(added, func(module string, _ bool) bool {
			rest, inside := strings.CutPrefix(module, r.Mod.Path+"/")
			return inside && strings.Trim(rest, "v0123456789") != ""
		})
	}
	return mergeDirectives(m, reviewed.Syntax, job.Syntax, func(verb, subject string) bool {
		return verb == "module" || verb == "ignore" || verb == "godebug" || verb == "replace" && !added[subject]
	}), nil
}

// firstGoModule returns the module line of a new go.mod with none above it, since that takes no tests from another module.
func (c *comparison) firstGoModule(name string) string {
	module := modfile.ModulePath([]byte(c.job.text(name)))
	if path.Base(name) != "go.mod" || module == "" {
		return ""
	}
	for dir := range parents(name) {
		if other := path.Join(dir, "go.mod"); other != name && (c.reviewed.has(other) || c.job.has(other)) {
			return ""
		}
	}
	return "module " + module + "\n"
}

func mergeGoWork(m merging) (string, error) {
	reviewed, reviewedErr := modfile.ParseWork("go.work", []byte(m.reviewed), nil)
	job, jobErr := modfile.ParseWork("go.work", []byte(m.job), nil)
	if err := errors.Join(reviewedErr, jobErr); err != nil {
		return "", err
	}
	return mergeDirectives(m, reviewed.Syntax, job.Syntax, func(verb, subject string) bool {
		return verb == "godebug" || verb == "replace" || verb == "use" && !m.isNewFolder(subject)
	}), nil
}

// mergeDirectives returns the job's directives, with the reviewed ones in place of those that are settings.
func mergeDirectives(m merging, reviewed, job *modfile.FileSyntax, isSetting func(verb, subject string) bool) string {
	split := func(file *modfile.FileSyntax) (settings, rest []string) {
		for _, words := range directives(file) {
			if line := strings.Join(words, " ") + "\n"; len(words) > 1 && isSetting(words[0], strings.Trim(words[1], `"`)) {
				settings = append(settings, line)
			} else {
				rest = append(rest, line)
			}
		}
		slices.Sort(settings)
		return settings, rest
	}
	wanted, _ := split(reviewed)
	got, rest := split(job)
	if slices.Equal(wanted, got) {
		return m.job
	}
	return strings.Join(append(wanted, rest...), "")
}

// directives returns each directive's words, with blocks written out.
func directives(file *modfile.FileSyntax) (found [][]string) {
	for _, statement := range file.Stmt {
		switch statement := statement.(type) {
		case *modfile.Line:
			found = append(found, statement.Token)
		case *modfile.LineBlock:
			for _, line := range statement.Line {
				found = append(found, slices.Concat(statement.Token, line.Token))
			}
		}
	}
	return found
}
