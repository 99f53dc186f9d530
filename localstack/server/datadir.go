package server

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/localstack/bolt"
	"github.com/countersign/countersign/shared/saved"
)

// A dataDir is the folder that --data names.
type dataDir string

// Its files, beside one <org>.env for each org.
const (
	lockFile    = "lock"
	portFile    = "port"
	tableFile   = "table.db"
	accessFile  = "access.db"
	keyFile     = "signing.key"
	kmsKeyFile  = "kms-key-id"
	adoptedFile = "unsigned-heads"

	webhookKeyFile    = "webhook.key"
	webhookKMSKeyFile = "webhook-kms-key-id"
)

func (d dataDir) path(name string) string { return filepath.Join(string(d), name) }

// lock creates the folder and keeps other processes out until this one ends.
func (d dataDir) lock() (*flock.Flock, error) {
	if err := durable.MkdirAll(string(d)); err != nil {
		return nil, fmt.Errorf("%w; give --data a folder that you can write", err)
	}
	lock := flock.New(d.path(lockFile))
	held, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("%w; give --data a folder that you can write", err)
	}
	if !held {
		return nil, fmt.Errorf("another countersign-local is using %s; stop it, or give --data another folder", d)
	}
	return lock, nil
}

// read returns a small file's text, trimmed.
func (d dataDir) read(name string) (string, error) {
	f, err := os.Open(d.path(name))
	if err != nil {
		return "", err
	}
	defer f.Close()
	text, err := saved.ReadAll(f, 64<<10)
	if err != nil {
		return "", fmt.Errorf("reading %s: %w", f.Name(), err)
	}
	return string(bytes.TrimSpace(text)), nil
}

// write replaces a file whole and durably, for its owner's eyes only. It leaves
// one that is right already, so that a full disk doesn't stop a restart.
func (d dataDir) write(name, text string) error {
	if old, err := d.read(name); err == nil && old == text {
		return nil
	}
	if err := durable.WriteFile(d.path(name), []byte(text+"\n")); err != nil {
		return fmt.Errorf("can't save %s: %w; %s", d.path(name), err, bolt.CheckTheDisk)
	}
	return nil
}

// keep returns a file's text, making it first if there is no such file.
func (d dataDir) keep(name string, create func() (string, error)) (string, error) {
	text, err := d.read(name)
	if !errors.Is(err, fs.ErrNotExist) {
		return text, err
	}
	if text, err = create(); err != nil {
		return "", err
	}
	return text, d.write(name, text)
}

// listen prefers the last port to a random one, because enrolled hosts keep the URL.
func (d dataDir) listen(address string, log *slog.Logger) (net.Listener, error) {
	if port, err := d.read(portFile); err == nil && address == DefaultListen {
		l, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", port))
		if err == nil {
			return l, nil
		}
		log.Warn("the last port is not free, so the URL changes; "+
			"on each enrolled host, set KIWI_API_URL to the new one and run `countersign enroll --repoint`", "error", err)
	}
	l, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; give --listen a free HOST:PORT", err)
	}
	_, port, _ := net.SplitHostPort(l.Addr().String())
	if err := d.write(portFile, port); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}
