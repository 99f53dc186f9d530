package git

import (
	"context"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
)

// A Hunk replaces the lines of a file from Start up to End, counted from 0, with those of another from NewStart up to NewEnd.
type Hunk struct{ Start, End, NewStart, NewEnd int }

// A LineDiffer compares the files of a clone by lines, whatever its settings and attributes.
type LineDiffer struct{ stage stage }

// LineDiffer returns one, which the caller closes.
func (h History) LineDiffer(ctx context.Context) (*LineDiffer, error) {
	r, err := h.asStore(ctx)
	if err != nil {
		return nil, err
	}
	s, err := r.store()
	return &LineDiffer{s}, err
}

// Close removes its private repository.
func (d *LineDiffer) Close() { d.stage.remove() }

var hunkHeader = regexp.MustCompile(`(?m)^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@`)

// Hunks returns what turns one blob into another, in the order of the lines.
func (d *LineDiffer) Hunks(ctx context.Context, from, to string) ([]Hunk, error) {
	out, err := d.stage.with("GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=core.attributesFile", "GIT_CONFIG_VALUE_0="+os.DevNull).
		text(ctx, "diff", "-U0", "--text", "--no-color", "--no-ext-diff", "--no-indent-heuristic", "--end-of-options", from, to)
	if err != nil {
		return nil, err
	}
	var hunks []Hunk
	for _, m := range hunkHeader.FindAllStringSubmatch(out, -1) {
		var h Hunk
		h.Start, h.End = lineSpan(m[1], m[2])
		h.NewStart, h.NewEnd = lineSpan(m[3], m[4])
		hunks = append(hunks, h)
	}
	return hunks, nil
}

// lineSpan reads one side of a hunk's header. That of an empty side names the line before it.
func lineSpan(first, count string) (start, end int) {
	start, _ = strconv.Atoi(first) // the pattern takes only digits
	n, _ := strconv.Atoi(count)
	switch count {
	case "0":
		return start, start
	case "":
		n = 1
	}
	return start - 1, start - 1 + n
}

// BlobID returns the id that a file with these lines has, in the object format of the id like.
func BlobID(like string, lines []string) string {
	sum := newHash(map[int]string{64: "sha256"}[len(like)])
	content := strings.Join(lines, "")
	_, _ = fmt.Fprintf(sum, "blob %d\x00%s", len(content), content)
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// ReadUpTo is [Objects.Read] for a caller that has no use for an object of over limit bytes, and gets false for one.
func (o *Objects) ReadUpTo(id string, limit int) ([]byte, bool, error) {
	if _, err := io.WriteString(o.requests, id+"\n"); err != nil {
		return nil, false, err
	}
	var content boundedBuffer
	_, err := copyObject(o.answers, id, &content)
	return content.kept, content.size <= limit, err
}
