package git

import (
	"bufio"
	"context"
	"crypto/sha1" //nolint:gosec // git's object ids
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"strings"
)

func newHash(format string) hash.Hash {
	if format == "sha256" {
		return sha256.New()
	}
	return sha1.New() //nolint:gosec // git's object ids
}

// readObjects checks that each object's content has its id, and copies the
// content to out. Git takes that on trust, and the agent can write to its store.
func (r *Repo) readObjects(ctx context.Context, g program, ids []string, out io.Writer) error {
	return readAnswers(ctx, g, ids, func(i int, in *bufio.Reader) error {
		_, err := copyObject(in, ids[i], out)
		return err
	})
}

// readAnswers asks git for some objects, and has read take each answer in turn.
func readAnswers(ctx context.Context, g program, ids []string, read func(i int, in *bufio.Reader) error) error {
	batch, w := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		w.CloseWithError(g.stream(ctx, strings.NewReader(strings.Join(ids, "\n")+"\n"), w, "cat-file", "--batch", "--buffer"))
	}()
	defer func() {
		_ = batch.Close()
		<-done
	}()

	in := bufio.NewReaderSize(batch, 64<<10)
	for i := range ids {
		if err := read(i, in); err != nil {
			return err
		}
	}
	return nil
}

// copyObject reads one answer of `cat-file --batch`.
func copyObject(in *bufio.Reader, id string, out io.Writer) (kind string, err error) {
	header, err := in.ReadString('\n')
	if err != nil {
		return "", err
	}
	var size int
	if _, err := fmt.Sscanf(header, id+" %s %d", &kind, &size); err != nil {
		return "", fmt.Errorf("%w %s; if it is a partial clone, fetch the rest with `git fetch --refetch --no-filter`", ErrNoObject, id)
	}
	sum := sha1.New() //nolint:gosec // git's object ids
	if len(id) == 2*sha256.Size {
		sum = sha256.New()
	}
	_, _ = fmt.Fprintf(sum, "%s %d\x00", kind, size)
	for left := size; left > 0; {
		part, err := in.Peek(min(left, in.Size()))
		if err != nil {
			return "", err
		}
		sum.Write(part)
		if _, err := out.Write(part); err != nil {
			return "", err
		}
		left -= len(part)
		_, _ = in.Discard(len(part)) // it is in the buffer
	}
	if _, err := in.Discard(1); err != nil {
		return "", err
	}
	if hex.EncodeToString(sum.Sum(nil)) != id {
		return "", fmt.Errorf("git object %s doesn't hold the content that its id names: "+
			"the repository is damaged or was tampered with; run `git fsck`", id)
	}
	return kind, nil
}

func (r *Repo) treeOf(ctx context.Context, g program, commit string) (string, error) {
	var text strings.Builder
	if err := r.readObjects(ctx, g, []string{commit}, &text); err != nil {
		return "", err
	}
	first, _, _ := strings.Cut(text.String(), "\n")
	tree, ok := strings.CutPrefix(first, "tree ")
	if !ok || len(tree) != len(commit) || strings.Trim(tree, "0123456789abcdef") != "" {
		return "", errors.New(commit + " is not a commit")
	}
	return tree, nil
}

const treeMode = "040000"
