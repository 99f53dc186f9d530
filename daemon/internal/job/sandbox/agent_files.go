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
	shares  []share
	// copies has the source of each by its path.
	copies  map[string]string
	session bool
	// atEnd keeps what must last of layer, which is "" until the agent has started.
	atEnd []func() error
	layer string
}

func (f *agentFiles) close() (err error) {
	if f.layer == "" {
		return nil
	}
	for _, keep := range f.atEnd {
		err = errors.Join(err, keep())
	}
	f.atEnd = nil
	return err
}

func (s *Sandbox) planAgent(f *agentFiles, needs agent.Needs, o Options) (err error) {
	f.rules, f.copies, f.session = s.policyFor(needs, o), map[string]string{}, o.Session
	for _, r := range s.admit(private, needs.Folders...) {
		if r.Kind == private {
			f.folders = append(f.folders, r.Path)
		}
		if r.Kind == private && s.opens(r.Path) {
			r.Kind = discarded
		}
		f.rules = append(f.rules, r)
	}
	for _, path := range needs.Settings {
		if slices.ContainsFunc(needs.Copies, func(c agent.Copy) bool { return c.Path == path }) {
			continue
		}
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
	for _, path := range needs.Apart {
		err = errors.Join(err, s.planApart(f, path, needs, o))
	}
	for _, list := range needs.Lists {
		if o.Session {
			err = errors.Join(err, s.planList(f, list))
		}
	}
	for _, path := range needs.Logins {
		s.planLogin(f, path)
	}
	return errors.Join(err, s.planCopies(f, needs, o))
}

// planApart puts a folder that is kept for the repository in the place of one of the user's.
func (s *Sandbox) planApart(f *agentFiles, path string, needs agent.Needs, o Options) error {
	var store string
	for _, r := range s.admit(writable, path) {
		if r.Kind == writable && o.Repository != "" {
			store = fspath.Real(storeOf(filepath.Join(o.Repository, "sessions"), r.Path))
			r.Source = store
		}
		if r.Source != "" {
			f.rules = append(f.rules, r)
		}
	}
	if store == "" {
		return nil
	}
	if err := os.MkdirAll(store, 0o700); err != nil {
		return err
	}
	i := slices.IndexFunc(needs.Shares, func(s agent.Share) bool { return s.Folder == path })
	if i < 0 {
		return nil
	}
	shared := share{needs.Shares[i], store, storeOf(filepath.Dir(store), path+"\x00"+s.tree)}
	if err := shared.lend(); err != nil && o.Notef != nil {
		o.Notef("the agent won't find all of %s: %v", path, err)
	}
	if shared.Grows {
		f.shares, f.atEnd = append(f.shares, shared), append(f.atEnd, shared.giveBack)
	}
	return nil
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
