package saved

import (
	"bytes"
	"strings"
)

// Resaved says what an editor, a shell or a mail program did to a file whose bytes are under a hash, or "" if it was none of the usual.
// isOriginal is given the file's text with those changes undone, and with no line ending after its last line.
func Resaved(file []byte, isOriginal func(text []byte) bool) string {
	text, err := ReadAll(bytes.NewReader(file), 2*len(file))
	if err != nil {
		return ""
	}
	unix := bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	if !isOriginal(bytes.TrimRight(unix, "\n")) {
		return ""
	}
	var changes []string
	if bytes.HasPrefix(file, []byte(mark)) {
		changes = append(changes, "a byte-order mark was added")
	} else if !bytes.Equal(file, text) {
		changes = append(changes, "it was saved as UTF-16")
	}
	if bytes.Contains(text, []byte("\r\n")) {
		changes = append(changes, "its line endings were changed to CRLF")
	} else if !bytes.Equal(text, unix) {
		changes = append(changes, "its line endings were changed to CR")
	}
	if changes == nil {
		return "a line ending was added or removed at its end"
	}
	return strings.Join(changes, " and ")
}
