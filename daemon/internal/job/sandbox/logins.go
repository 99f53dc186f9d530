package sandbox

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/countersign/countersign/daemon/durable"
)

const (
	maxLogin    = 1 << 20
	loginPeriod = 100 * time.Millisecond
)

// A login is a file that both the user and a step may refresh. A mount of the file would go stale when either
// replaced it, and one of its folder would let the step leave a hook. So the step has a copy, which is kept in step.
type login struct {
	host, inside string
	layer        string
	// agreed is the text that both last had.
	agreed []byte
}

// logins keeps the copies that are lent in step with the user's files. The zero value is ready.
type logins struct {
	mu   sync.Mutex
	lent []*login
	stop chan struct{}
}

// lend puts copies in a layer, unless it has them.
func (l *logins) lend(layer string, files []login) {
	if len(files) == 0 {
		return
	}
	l.mu.Lock()
	for _, file := range files {
		file.layer = layer
		if !slices.ContainsFunc(l.lent, func(old *login) bool { return old.layer == layer && old.inside == file.inside }) {
			l.lent = append(l.lent, &file)
		}
	}
	if l.stop == nil {
		l.stop = make(chan struct{})
		go l.watch(l.stop)
	}
	l.mu.Unlock()
	_ = l.exchange() // close reports what still fails
}

func (l *logins) watch(stop <-chan struct{}) {
	for {
		select {
		case <-stop:
			return
		case <-time.After(loginPeriod):
			_ = l.exchange() // close reports what still fails
		}
	}
}

func (l *logins) exchange() (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, file := range l.lent {
		err = errors.Join(err, file.exchange())
	}
	return err
}

// close keeps the last refresh.
func (l *logins) close() error {
	err := l.exchange()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stop != nil {
		close(l.stop)
	}
	l.lent, l.stop = nil, nil
	return err
}

// exchange passes a change from either side to the other. If both changed, the user's wins.
// A step can only refresh a login: it can't make or remove one.
func (f *login) exchange() error {
	users, err := durable.ReadFile(f.host, maxLogin)
	if err != nil {
		return nil //nolint:nilerr // the user isn't logged in
	}
	root, err := os.OpenRoot(ownPath(f.layer, "/"))
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	name := f.inside[1:]
	if !bytes.Equal(users, f.agreed) {
		if !f.isWhole(users) {
			return nil
		}
		draft := filepath.Join(filepath.Dir(name), "."+rand.Text())
		if err := errors.Join(root.WriteFile(draft, users, 0o600), root.Rename(draft, name)); err != nil {
			return fmt.Errorf("lending the login %s: %w", f.host, err)
		}
		f.agreed = users
		return nil
	}
	steps := readCopy(root, name, maxLogin)
	if f.agreed == nil || bytes.Equal(steps, f.agreed) || !f.isWhole(steps) {
		return nil
	}
	err = durable.WriteFile(f.host, steps)
	if errors.Is(err, syscall.EBUSY) { // a container may have the file alone mounted
		err = os.WriteFile(f.host, steps, 0o600)
	}
	if err != nil {
		return fmt.Errorf("the job refreshed the login %s, which can't be kept, so log in again: %w", f.host, err)
	}
	f.agreed = steps
	return nil
}

// isWhole tells a new text from one that is half written.
func (f *login) isWhole(text []byte) bool {
	return len(text) > 0 && len(text) <= maxLogin && (json.Valid(text) || !json.Valid(f.agreed))
}

// readCopy reads a file that the step may have replaced with anything.
func readCopy(root *os.Root, name string, limit int) []byte {
	file := openRegular(root, name, os.O_RDONLY)
	if file == nil {
		return nil
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if err != nil {
		return nil
	}
	return text
}
