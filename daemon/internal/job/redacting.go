package job

import (
	"bytes"
	"io"
	"regexp"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/countersign/countersign/daemon/internal/redact"
)

const (
	// linePause is how long the finished words of an unfinished line are held back.
	linePause = 200 * time.Millisecond
	// maxLine is the most of one line that is held.
	maxLine = 8 << 20
	// maxKeyLines is more lines than a private key has.
	maxKeyLines = 200

	jsonString = `"(?:[^"\\]|\\.)*"`
	jsonNumber = `-?\d[\d.eE+-]*`
)

// The patterns are compiled on first use, since every hook's process has this package too.
var (
	jsonLine   = pattern(`^\s*(?:"|[\[{][\s\[{]*(?:"|$))`)
	jsonTokens = pattern(`^(?:[\s\[\]{},:]|` + jsonString + `|` + jsonNumber + `|true|false|null)*$`)
	jsonItem   = pattern(jsonString + `(?:\s*:\s*(?:` + jsonString + `|` + jsonNumber + `))?`)
	keyStart   = pattern(`-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----\s*$`)
	keyText    = pattern(`[A-Za-z0-9+/]{16,}=*|[A-Za-z0-9+/]{2,}=+|^[A-Za-z0-9+/]+\r?\n`)
)

func pattern(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

// A redacting writer takes the secrets out of a stream, a line at a time, however its writes fall.
type redacting struct {
	to io.Writer

	mu       sync.Mutex
	line     []byte // unfinished
	shown    string // what has been passed on of it
	timer    *time.Timer
	keyLines int // how many more may belong to a private key
}

func (r *redacting) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var out []byte
	for part := range bytes.Lines(p) {
		r.line = append(r.line, part...)
		continued := bytes.HasSuffix(r.line, []byte("\\\n")) // a flag's value may be on the next line
		if bytes.HasSuffix(part, []byte("\n")) && !continued {
			out = append(out, r.take(len(r.line))...)
		} else if len(r.line) > maxLine {
			cut := wholeWords(r.line)
			if cut < maxLine/2 {
				cut = len(r.line)
			}
			out = append(out, r.take(cut)...)
		}
	}
	if len(r.line) > 0 && r.timer == nil {
		r.timer = time.AfterFunc(linePause, r.showWords)
	}
	r.pass(string(out))
	return len(p), nil
}

// end passes on what is still held.
func (r *redacting) end() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pass(r.take(len(r.line)))
}

func (r *redacting) pass(text string) {
	if text != "" {
		_, _ = io.WriteString(r.to, text)
	}
}

// take removes the first n bytes that are held, and returns what is yet to be shown of them.
func (r *redacting) take(n int) string {
	line := string(r.line[:n])
	rest := r.unshown(r.clean(line))
	r.line, r.shown = append(r.line[:0], r.line[n:]...), ""
	switch {
	case strings.Contains(line, "-----BEGIN ") && keyStart().MatchString(line):
		r.keyLines = maxKeyLines
	case strings.Contains(line, "-----END "):
		r.keyLines = 0
	case r.keyLines > 0:
		r.keyLines--
	}
	return rest
}

// showWords shows a prompt or a progress bar, less its last word, which may be the first half of a secret.
// The line stays held, since its start may say that what follows is one. JSON is shown only whole.
func (r *redacting) showWords() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.timer = nil
	if jsonLine().Match(r.line) {
		return
	}
	text := r.clean(string(r.line[:wholeWords(r.line)]))
	if !strings.HasPrefix(r.shown, text) {
		r.pass(r.unshown(text))
		r.shown = text
	}
}

func (r *redacting) unshown(text string) string {
	n := 0
	for n < min(len(text), len(r.shown)) && text[n] == r.shown[n] {
		n++
	}
	return text[n:]
}

// wholeWords returns the length of line without a last word that may go on. A row of dots is no word.
func wholeWords(line []byte) int {
	n := bytes.LastIndexAny(line, " \t\r\n") + 1
	if len(bytes.Trim(line[n:], ".#=*>")) == 0 {
		return len(line)
	}
	return n
}

// clean redacts a line. One that is JSON, or a line of indented JSON, stays so.
func (r *redacting) clean(line string) string {
	if jsonLine().MatchString(line) {
		value := strings.TrimSpace(line)
		if cleaned, ok := cleanJSON(value); ok {
			return strings.Replace(line, value, cleaned, 1)
		}
		if jsonTokens().MatchString(line) {
			return jsonItem().ReplaceAllStringFunc(line, cleanItem)
		}
	}
	if r.keyLines > 0 {
		line = keyText().ReplaceAllStringFunc(line, func(text string) string {
			return redact.Marker + text[len(strings.TrimRightFunc(text, unicode.IsSpace)):]
		})
	}
	text := strings.TrimRight(line, "\r\n")
	return redact.String(text) + line[len(text):]
}

// cleanItem redacts a string, or a member's name and value.
func cleanItem(item string) string {
	valid := strings.ToValidUTF8(item, "\uFFFD")
	if cleaned, ok := cleanJSON(valid); ok {
		return cleaned
	}
	if cleaned, ok := cleanJSON("{" + valid + "}"); ok {
		return cleaned[1 : len(cleaned)-1]
	}
	return redact.String(item)
}

// cleanJSON leaves a value that holds no secret as it was spelled.
func cleanJSON(value string) (cleaned string, ok bool) {
	redacted, err := redact.JSON([]byte(value))
	if err != nil {
		return "", false
	}
	if !bytes.Contains(redacted, []byte(redact.Marker)) {
		return value, true
	}
	return string(redacted), true
}
