package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

const (
	readOnly = unix.MOUNT_ATTR_RDONLY
	// Root's jobs could open a disk through any device file that lies about.
	readOnlyNoDevices = unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NODEV
)

// mountAll builds the sandbox's view of the file system.
func mountAll(p plan) error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("making mounts private: %w", err)
	}
	// First take all that is needed of the host's view, while it is whole and writable.
	steps, err := systemMounts(p)
	if err != nil {
		return err
	}
	afterRules, afterView, err := finishMounts(p)
	if err != nil {
		return err
	}
	var view int
	if p.View != nil {
		view, err = p.View.detach()
		if err != nil {
			return fmt.Errorf("preparing the checkout: %w", err)
		}
	}
	for _, r := range p.Rules {
		more, err := prepare(r, p)
		if err != nil {
			return fmt.Errorf("preparing %q: %w", r.Path, err)
		}
		steps = append(steps, more...)
	}

	if err := restrict(unix.AT_FDCWD, "/", readOnlyNoDevices); err != nil {
		return fmt.Errorf("making the file system read-only: %w", err)
	}
	if err := mountEach(append(steps, afterRules...)); err != nil {
		return err
	}
	for _, r := range p.Rules {
		if r.Kind == hidden || r.Kind == closed {
			seal(r.Path)
		}
	}
	if p.View != nil {
		if err := mountView(p, view); err != nil {
			return err
		}
	}
	return mountEach(afterView)
}

func mountEach(steps []mountStep) error {
	for _, step := range steps {
		if err := step.do(); err != nil {
			return fmt.Errorf("mounting %q: %w", step.path, err)
		}
	}
	return nil
}

// seal makes an empty folder read-only, once no other mount needs a place in it.
func seal(path string) {
	_ = unix.MountSetattr(unix.AT_FDCWD, path, 0, &unix.MountAttr{Attr_set: readOnly}) // it may have vanished
}

type mountStep struct {
	path string
	do   func() error
}

// placing returns the step that attaches a detached mount, and makes a place for it if there is none.
func placing(path string, mount int) mountStep {
	return mountStep{path, func() error {
		if err := mountPoint(mount, path); err != nil {
			return err
		}
		return attach(mount, path)
	}}
}

// covering returns the step that attaches a detached mount over what is at path, if that is still there.
func covering(path string, mount int) mountStep {
	return mountStep{path, func() error { return unlessGone(attach(mount, path)) }}
}

// unlessGone excuses a path that another process has removed meanwhile, and that needs no protection.
func unlessGone(err error) error {
	if errors.Is(err, unix.ENOENT) {
		return nil
	}
	return err
}

// ifPossible returns the step that attaches a detached mount, unless the host lacks the path and no place can be made for it.
func ifPossible(path string, mount int) mountStep {
	return mountStep{path, func() error {
		err := mountPoint(mount, path)
		if errors.Is(err, unix.EROFS) || errors.Is(err, unix.EACCES) || errors.Is(err, unix.ENOTDIR) {
			return nil
		} else if err != nil {
			return err
		}
		return attach(mount, path)
	}}
}

// link makes one of the host's links again. A later round may find what the agent put in its place.
func link(r rule) error {
	if _, err := os.Lstat(r.Path); err == nil {
		return nil
	}
	return errors.Join(os.MkdirAll(filepath.Dir(r.Path), 0o700), os.Symlink(r.Source, r.Path))
}

func prepare(r rule, p plan) ([]mountStep, error) {
	var mount int
	var err error
	switch r.Kind {
	case given: // it is in the layer already
		return nil, nil
	case linked:
		return []mountStep{{r.Path, func() error { return link(r) }}}, nil
	case private:
		mount, err = clone(ownPath(p.Layer, r.Path), unix.MOUNT_ATTR_NODEV)
		return []mountStep{ifPossible(r.Path, mount)}, err
	case cached:
		mount, err = cache(r.Source, p.Below[r.Path])
		return []mountStep{ifPossible(r.Path, mount)}, err
	case discarded:
		mount, err = cover(r.Path, p.Layer)
		if errors.Is(err, unix.ENOENT) {
			return nil, nil
		}
	case pinned, protected: // thousands of these must not each hold a descriptor meanwhile
		return []mountStep{{r.Path, func() error { return rebind(r.Path, r.Kind == protected) }}}, nil
	case emptied, closed:
		mount, err = memory("0755")
		return []mountStep{ifPossible(r.Path, mount)}, err
	case writable:
		mount, err = clone(cmp.Or(r.Source, r.Path), 0)
	case shown:
		mount, err = clone(cmp.Or(r.Source, r.Path), readOnlyNoDevices)
		if errors.Is(err, unix.ENOENT) {
			return nil, nil
		}
	case copied, masked, scrubbed, hidden:
		mount, err = substitute(r)
		if err != nil {
			return nil, unlessGone(err)
		}
		if r.Kind != hidden {
			return []mountStep{ifPossible(r.Path, mount)}, nil
		}
		return []mountStep{covering(r.Path, mount)}, nil
	}
	return []mountStep{placing(r.Path, mount)}, err
}

// substitute returns what a job gets in the place of the host's file or folder.
func substitute(r rule) (int, error) {
	if r.Kind == scrubbed {
		return ownCopy(r.Path, withoutLogins)
	} else if r.Kind != hidden {
		return ownCopy(r.Path, withoutTokens)
	}
	if info, err := os.Lstat(r.Path); err == nil && info.IsDir() {
		return memory("0755")
	}
	return clone(os.DevNull, readOnlyNoDevices) // opening it is denied
}

// open follows no link at all: each rule's path was free of them when it was planned.
func open(path string) (int, error) {
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	return unix.Openat2(unix.AT_FDCWD, path, &how)
}

// clone returns a detached copy of the mounts at path, with more attributes.
func clone(path string, attrs uint64) (int, error) {
	fd, err := open(path)
	if err != nil {
		return 0, err
	}
	defer func() { _ = unix.Close(fd) }()
	return cloneAt(fd, "", attrs)
}

func cloneAt(dir int, name string, attrs uint64) (int, error) {
	mount, err := unix.OpenTree(dir, name, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE|unix.AT_EMPTY_PATH)
	if err == nil && attrs != 0 {
		err = restrict(mount, "", attrs)
	}
	return mount, err
}

func restrict(dir int, path string, attrs uint64) error {
	return unix.MountSetattr(dir, path, unix.AT_RECURSIVE|unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: attrs})
}

// rebind mounts a path onto itself.
func rebind(path string, protect bool) error {
	var attrs uint64
	if protect {
		attrs = readOnly
	}
	mount, err := clone(path, attrs)
	if err == nil {
		err = attach(mount, path)
	}
	return unlessGone(err)
}

// attach puts a detached mount at path, and closes it.
func attach(mount int, path string) error {
	defer func() { _ = unix.Close(mount) }()
	target, err := open(path)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(target) }()
	return unix.MoveMount(mount, "", target, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
}

// mountPoint makes a place for a mount, inside a folder that was emptied.
func mountPoint(mount int, path string) error {
	if _, err := os.Lstat(path); !errors.Is(err, os.ErrNotExist) {
		return nil
	}
	var stat unix.Stat_t
	if err := errors.Join(unix.Fstat(mount, &stat), os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
		return err
	}
	if stat.Mode&unix.S_IFMT == unix.S_IFDIR {
		return os.Mkdir(path, 0o700)
	}
	return os.WriteFile(path, nil, 0o600)
}

// newMount returns a detached mount of a new file system. Options come in
// pairs, and one with no value is a flag.
func newMount(fsType string, attrs int, options ...string) (int, error) {
	fs, err := unix.Fsopen(fsType, unix.FSOPEN_CLOEXEC)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", fsType, err)
	}
	defer func() { _ = unix.Close(fs) }()
	for i := 0; i < len(options) && err == nil; i += 2 {
		if options[i+1] == "" {
			err = unix.FsconfigSetFlag(fs, options[i])
		} else {
			err = unix.FsconfigSetString(fs, options[i], options[i+1])
		}
	}
	if err == nil {
		err = unix.FsconfigCreate(fs)
	}
	if err != nil {
		return 0, fmt.Errorf("%s: %w", fsType, err)
	}
	return unix.Fsmount(fs, unix.FSMOUNT_CLOEXEC, attrs|unix.MOUNT_ATTR_NOSUID)
}

func memory(mode string) (int, error) { return newMount("tmpfs", unix.MOUNT_ATTR_NODEV, "mode", mode) }

// throughFD names what a descriptor refers to, in few and plain characters.
func throughFD(fd int) string { return fmt.Sprint("/proc/self/fd/", fd) }

// inMemory runs f with a new folder in memory. Older kernels can't use a detached
// mount as a source, so it lies over /sys for that long.
func inMemory(f func(dir string) (int, error)) (int, error) {
	const dir = "/sys"
	if err := unix.Mount("tmpfs", dir, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, ""); err != nil {
		return 0, err
	}
	mount, err := f(dir)
	return mount, errors.Join(err, unix.Unmount(dir, unix.MNT_DETACH))
}

// ownCopy returns a read-only copy of a file, as edit changes it.
func ownCopy(path string, edit func([]byte) []byte) (int, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return clone(path, readOnlyNoDevices) // the job can't read it either
	}
	return inMemory(func(dir string) (int, error) {
		if err := os.WriteFile(dir+"/copy", edit(text), 0o700); err != nil { //nolint:gosec // it may be a script
			return 0, err
		}
		return clone(dir+"/copy", readOnlyNoDevices)
	})
}
