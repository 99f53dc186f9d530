package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/countersign/countersign/daemon/internal/fspath"
)

// finishMounts returns the steps that follow the rules, and those that follow the view. Call it while the host's view is whole.
func finishMounts(p plan) (afterRules, afterView []mountStep, err error) {
	f := p.Finish
	afterRules = []mountStep{{f.RuntimeDir, func() error { return unlessGone(os.Chmod(f.RuntimeDir, 0o700)) }}} //nolint:gosec // a folder
	for _, o := range f.Opened {
		mount, err := clone(o.Path, readOnly) // which stops no connection, and no write to a device
		if errors.Is(err, unix.ENOENT) {
			continue
		} else if err != nil {
			return nil, nil, fmt.Errorf("preparing %q: %w", o.Path, err)
		}
		steps := []mountStep{placing(o.Path, mount)}
		for path, target := range o.Links {
			steps = append(steps, mountStep{path, func() error { return linkIfAbsent(target, path) }})
		}
		if p.View != nil && fspath.Inside(o.Path, p.Tree) {
			afterView = append(afterView, steps...)
		} else {
			afterRules = append(afterRules, steps...)
		}
	}
	if len(f.Blanked) > 0 {
		afterView = append(afterView, mountStep{"the secret files", func() error { return blank(f.Blanked) }})
	}
	return afterRules, afterView, nil
}

func linkIfAbsent(target, path string) error {
	if _, err := os.Lstat(path); !errors.Is(err, os.ErrNotExist) {
		return nil
	}
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.Symlink(target, path))
}

// blank puts an empty, read-only file over each of the paths.
func blank(paths []string) error {
	_, err := inMemory(func(dir string) (int, error) {
		if err := os.WriteFile(dir+"/blank", nil, 0o600); err != nil {
			return 0, err
		}
		for _, path := range paths {
			mount, err := clone(dir+"/blank", readOnlyNoDevices)
			if err == nil {
				err = unlessGone(attach(mount, path))
			}
			if err != nil {
				return 0, fmt.Errorf("%s: %w", path, err)
			}
		}
		return 0, nil
	})
	return err
}
