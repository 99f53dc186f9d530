package bolt

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/countersign/countersign/daemon/durable"
)

// lockWait lets a process that was just stopped let go of the file.
const lockWait = time.Second

// CheckTheDisk is the next step after a write has failed.
const CheckTheDisk = "check that the disk has room, and that you may write to it"

// ErrLocked means that another process has the file open.
var ErrLocked = errors.New("in use by another process")

// Open opens the table at path, creating the file if need be. Its folder must
// exist. It writes nothing to a table that is there, so a full disk can be read.
func Open(path string) (*Table, error) {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		if err := create(path); err != nil {
			return nil, fmt.Errorf("can't create the table %s: %w; %s", path, err, CheckTheDisk)
		}
	}
	db, err := openWhole(path)
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("%s is %w: stop that one, or use another data folder", path, ErrLocked)
	} else if _, refused := errors.AsType[*fs.PathError](err); refused {
		return nil, fmt.Errorf("can't open the table: %w; %s", err, CheckTheDisk)
	} else if err != nil {
		return nil, fmt.Errorf("%s is damaged, or is not a table: %w; restore it from a backup", path, err)
	}
	// A process that was killed as it committed may have left that in memory only.
	if err := db.Sync(); err != nil {
		return nil, errors.Join(fmt.Errorf("can't sync the table %s: %w; %s", path, err, CheckTheDisk), db.Close())
	}
	t := &Table{db: db, commits: make(chan *commit), closing: make(chan struct{}), closed: make(chan struct{})}
	go t.write()
	return t, nil
}

// create gives the file its name only once it is whole, since bbolt can't open half of one.
func create(path string) error {
	temporary := path + ".new"
	_ = os.Remove(temporary) // a crash's leftover
	defer os.Remove(temporary)
	db, err := bbolt.Open(temporary, 0o600, &bbolt.Options{Timeout: lockWait})
	if err != nil {
		return err
	}
	err = db.Update(func(tx *bbolt.Tx) error {
		_, itemsErr := tx.CreateBucket(itemsBucket)
		_, expiriesErr := tx.CreateBucket(expiriesBucket)
		return errors.Join(itemsErr, expiriesErr)
	})
	if err := errors.Join(err, db.Close()); err != nil {
		return err
	}
	return errors.Join(os.Rename(temporary, path), durable.SyncDir(filepath.Dir(path)))
}

// openWhole first looks at the file without writing, because bbolt crashes on
// one that was cut short, and takes an empty one for a new table.
func openWhole(path string) (*bbolt.DB, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	} else if info.Size() == 0 {
		return nil, errors.New("it is empty")
	}
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: lockWait, ReadOnly: true})
	if err != nil {
		return nil, err
	}
	err = db.View(func(tx *bbolt.Tx) error {
		// Its last owner may have added to it since it was first looked at.
		if info, err := os.Stat(path); err != nil || info.Size() < tx.Size() {
			return errors.New("it was cut short")
		}
		if tx.Bucket(itemsBucket) == nil || tx.Bucket(expiriesBucket) == nil {
			return errors.New("it lacks the table's buckets")
		}
		return nil
	})
	if err := errors.Join(err, db.Close()); err != nil {
		return nil, err
	}
	return bbolt.Open(path, 0o600, &bbolt.Options{Timeout: lockWait, FreelistType: bbolt.FreelistMapType})
}
