package git

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
)

// Sync is [StandIn.Keep] for a step that goes on. It also gives the step what the user has changed since the last time.
// Where both changed one thing, both then have the user's.
func (s *StandIn) Sync(ctx context.Context) error {
	return s.withFolders(func() error {
		err := s.keep(ctx)
		for dir := range s.gitDirs {
			if s.private.lstat(path.Join(dir, "HEAD")) != nil && s.user.lstat(path.Join(dir, "HEAD")) != nil {
				err = errors.Join(err, s.giveRefs(dir), s.giveFiles(dir))
			}
		}
		return err
	})
}

func (s *StandIn) giveRefs(dir string) error {
	agreed := s.refs[dir]
	users, err := s.user.readRefs(dir)
	if err != nil || maps.Equal(users, agreed) {
		return err
	}
	steps, err := s.private.readRefs(dir)
	if err != nil {
		return err
	}
	wanted := maps.Clone(steps)
	for _, ref := range differing(agreed, users) {
		wanted.set(ref, users[ref])
	}
	failed, err := s.private.moveRefs(dir, steps, wanted)
	for _, ref := range differing(agreed, users) {
		if failed[ref] == nil && err == nil {
			agreed.set(ref, users[ref])
		}
	}
	return err
}

func (s *StandIn) giveFiles(dir string) error {
	patterns := sharedData
	if s.isJobs(dir) {
		patterns = slices.Concat(sharedData, worktreeData)
	}
	now, err := s.user.dataIn(dir, patterns)
	if err != nil {
		return err
	}
	for _, name := range s.inOrder(dir, patterns, now) {
		if unchanged(s.files[name].original, now[name]) {
			continue
		}
		// A file that the step's git holds or has just written is left for the next time.
		giveErr := s.giveFile(dir, name, now[name])
		if giveErr != nil && !errors.Is(giveErr, errChangedMeanwhile) && !errors.Is(giveErr, fs.ErrExist) && !isAbsent(giveErr) {
			err = errors.Join(err, fmt.Errorf("giving the job %q: %w", name, giveErr))
		}
	}
	return err
}

// giveFile makes the step's file what the user's is. info is nil if the user removed it.
func (s *StandIn) giveFile(dir, name string, info fs.FileInfo) error {
	check := s.private.expecting(name, s.private.lstat(name))
	if info == nil {
		err := s.private.remove(dir, name, check)
		if err == nil {
			delete(s.files, name)
		}
		return err
	}
	text, err := s.user.readPlain(name, maxKept)
	if err != nil {
		return err
	}
	written, err := s.private.replaceDated(name, strings.NewReader(text), info.ModTime(), check)
	if err == nil {
		s.agree(name, copiedFile{info, written})
	}
	return err
}
