package sandbox

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/fspath"
	"github.com/countersign/countersign/daemon/internal/job/proc"
)

// agentFiles are what the agent or the critic gets beyond the other steps.
type agentFiles struct {
	rules   []rule
	folders []string
	logins  []login
}

func (s *Sandbox) planAgent(f *agentFiles, needs agent.Needs, o Options) (err error) {
	f.rules = s.policyFor(needs, o)
	for _, r := range s.admit(private, needs.Folders...) {
		if r.Kind == private {
			f.folders = append(f.folders, r.Path)
		}
		if r.Kind == private && s.opens(r.Path) {
			r.Kind = discarded
		}
		f.rules = append(f.rules, r)
	}
	for _, c := range needs.Copies {
		err = errors.Join(err, s.give(&f.rules, c.Path, c.Text))
	}
	for _, path := range needs.Settings {
		if text, readErr := durable.ReadFile(path, largeFile); readErr == nil {
			err = errors.Join(err, s.give(&f.rules, path, text))
		} else if len(realPaths(path)) > 0 {
			f.rules = append(f.rules, s.admit(discarded, path)...)
		}
	}
	for _, path := range needs.History {
		if rules := s.admit(writable, path); len(rules) > 0 && os.MkdirAll(path, 0o700) == nil { // the home may be read-only
			f.rules = append(f.rules, rules...)
		}
	}
	for _, r := range s.admit(writable, needs.Apart...) {
		if r.Kind == writable && o.Repository != "" {
			r.Source = fspath.Real(storeOf(filepath.Join(o.Repository, "sessions"), r.Path))
			err = errors.Join(err, os.MkdirAll(r.Source, 0o700))
			f.rules = append(f.rules, r)
		} else if r.Kind == linked {
			f.rules = append(f.rules, r)
		}
	}
	for _, path := range needs.Logins {
		s.planLogin(f, path)
	}
	return err
}

// planLogin lends the agent a copy of a login where its folder is the step's own, and otherwise the file itself.
func (s *Sandbox) planLogin(f *agentFiles, path string) {
	rules := s.admit(writable, path)
	if len(pathsOf(writable, rules)) == 0 {
		return
	}
	inside := filepath.Join(fspath.Real(filepath.Dir(path)), filepath.Base(path))
	info, err := os.Stat(path)
	own := insideAny(inside, append(pathsOf(private, s.own), f.folders...))
	if own && !s.opens(inside) && (err != nil || !info.IsDir()) {
		f.logins = append(f.logins, login{host: endOf(rules), inside: inside})
		f.rules = append(f.rules, rulesAt(private, filepath.Dir(path))...)
	} else if err == nil {
		f.rules = append(f.rules, rules...)
	}
}

// policyFor shows an agent the registered files, but for those of other agents, whose settings can hold their keys.
func (s *Sandbox) policyFor(needs agent.Needs, o Options) []rule {
	var others []string
	for _, a := range agent.All {
		folder := a.Folder.Path(s.userHome, func(name string) string { return proc.Getenv(o.Env, name) })
		if !slices.Contains(needs.Folders, folder) && filepath.IsAbs(folder) {
			others = append(others, folder, fspath.Real(folder))
		}
	}
	secret, work := pathsOf(hidden, s.always), pathsOf(writable, s.work)
	var rules []rule
	for _, path := range o.Protected {
		if slices.ContainsFunc(others, func(folder string) bool { return strings.HasPrefix(path, folder) }) {
			continue
		}
		if found := rulesFor(shown, path); len(found) > 0 && !insideAny(endOf(found), secret) && !insideAny(path, work) {
			rules = append(rules, found...)
		}
	}
	return rules
}
