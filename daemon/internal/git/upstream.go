package git

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// SettingsFile returns the path of the repository's own settings.
func (r *Repo) SettingsFile() string { return filepath.Join(r.commonDir, "config") }

// KeepUpstreams takes from a job's change to the settings the one kind that can run
// nothing: a branch's first upstream, on a remote that the repository has, as
// `git push -u` stores it. It returns the names of the other changes.
func (r *Repo) KeepUpstreams(ctx context.Context, before, after []byte) (dropped []string, err error) {
	text, err := readFile(r.SettingsFile(), maxSettings)
	if err != nil {
		return nil, err
	}
	have, haveErr := r.user.parseSettings(ctx, text)
	want, wantErr := r.changes(ctx, before, after)
	if err := cmp.Or(haveErr, wantErr); err != nil {
		return nil, err
	}
	kept := map[string]string{}
	for key, value := range want {
		dot := strings.LastIndexByte(key, '.')
		remote, merge := key[:dot]+".remote", key[:dot]+".merge"
		if strings.HasPrefix(key[:dot], "branch.") && (key == remote || key == merge) && have[remote] == "" && have[merge] == "" &&
			have["remote."+want[remote]+".url"] != "" && strings.HasPrefix(want[merge], "refs/heads/") {
			kept[key] = value
		} else if have[key] != value {
			dropped = append(dropped, key)
		}
	}
	if len(kept) > 0 {
		err = r.appendSettings(formatConfig(kept))
	}
	return shortNames(dropped), err
}

// changes returns the settings that are new or different in after.
func (r *Repo) changes(ctx context.Context, before, after []byte) (map[string]string, error) {
	old, oldErr := r.user.parseSettings(ctx, before)
	now, err := r.user.parseSettings(ctx, after)
	maps.DeleteFunc(now, func(key, value string) bool {
		was, set := old[key]
		return set && was == value
	})
	return now, cmp.Or(oldErr, err)
}

// shortName returns a key less its middle, which may be a URL with a password.
func shortName(key string) string {
	section, _, _ := strings.Cut(key, ".")
	return section + "." + key[strings.LastIndexByte(key, '.')+1:]
}

// shortNames returns the short names of a few keys.
func shortNames(keys []string) []string {
	for i, key := range keys {
		keys[i] = shortName(key)
	}
	slices.Sort(keys)
	keys = slices.Compact(keys)
	return keys[:min(len(keys), 10)]
}

func (g program) parseSettings(ctx context.Context, text []byte) (map[string]string, error) {
	var out strings.Builder
	err := g.stream(ctx, bytes.NewReader(text), &out, "config", "--file", "-", "--no-includes", "--list", "-z")
	// A key outside any section is no setting.
	return parseConfig(slices.DeleteFunc(strings.Split(out.String(), "\x00"), func(item string) bool {
		key, _, _ := strings.Cut(item, "\n")
		return !strings.Contains(key, ".")
	})), err
}

// appendSettings writes under git's lock, and in place, since the file may be a link.
func (r *Repo) appendSettings(text []byte) error {
	lock, err := os.OpenFile(r.SettingsFile()+".lock", os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	f, err := os.OpenFile(r.SettingsFile(), os.O_WRONLY|os.O_APPEND, 0)
	if err == nil {
		_, err = f.Write(append([]byte("\n"), text...))
		err = errors.Join(err, f.Close())
	}
	return errors.Join(err, lock.Close(), os.Remove(lock.Name()))
}
