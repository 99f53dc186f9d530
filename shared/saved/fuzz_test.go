package saved_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"github.com/countersign/countersign/shared/saved"
)

// split lists each value with its line, and reports whether the stream ended well.
func split(r io.Reader) (got []string, whole bool) {
	for values := saved.NewValues(r, 1<<20); ; {
		value, line, err := values.Next()
		if err != nil {
			return got, errors.Is(err, io.EOF)
		}
		got = append(got, fmt.Sprintf("%d:%s", line, value))
	}
}

// A stream of objects reads the same byte by byte and as UTF-16, and twice over when joined to itself.
func FuzzValues(f *testing.F) {
	f.Add("{\"a\":\"\ufeff😀\ufffd\"}\r\n\r\n\ufeff[\n1]\ufeff\ufeff{}")
	f.Add("{}\n<html>")
	f.Fuzz(func(t *testing.T, text string) {
		text = "\ufeff{}" + text
		want, whole := split(strings.NewReader(text))
		readers := []io.Reader{iotest.OneByteReader(strings.NewReader(text))}
		if utf8.ValidString(text) {
			wide, _ := unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewEncoder().String(text)
			readers = append(readers, strings.NewReader(wide), iotest.OneByteReader(strings.NewReader(wide)))
		}
		for _, r := range readers {
			if got, ended := split(r); ended != whole || !slices.Equal(got, want) {
				t.Errorf("got %q, %v; want %q, %v", got, ended, want, whole)
			}
		}
		if twice, ended := split(strings.NewReader(text + text)); whole && (!ended || len(twice) != 2*len(want)) {
			t.Errorf("joined to itself, %q became %q", want, twice)
		}
	})
}

// UTF-16 is refused, or else is read without loss.
func FuzzUTF16(f *testing.F) {
	f.Add([]byte("a\x00\x3d\xd8\x00\xde\xfd\xff\xff\xfd"))
	f.Add([]byte("\x00\xde\x00\xde"))
	f.Fuzz(func(t *testing.T, data []byte) {
		units := make([]uint16, len(data)/2)
		_, _ = binary.Decode(data, binary.LittleEndian, units)
		runes := utf16.Decode(units)
		sound := len(data)%2 == 0 && slices.Equal(utf16.Encode(runes), units)
		text, err := io.ReadAll(saved.Text(iotest.HalfReader(strings.NewReader("\xff\xfe" + string(data)))))
		if sound && (err != nil || string(text) != string(runes)) || !sound && !errors.Is(err, saved.ErrEncoding) {
			t.Errorf("got %q, %v", text, err)
		}
	})
}

// Whatever a file holds, its name is one short line.
func FuzzDescribe(f *testing.F) {
	for _, text := range []string{`{"status":404,"title":"x","detail":"a\nb"}`, "HTTP/2 502 \r\n", "<title>503 x\n</title>",
		`{"ver":"","prev_record_hash":""}{`} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if kind := saved.Describe(text); kind == "" || len(kind) > 2<<10 || strings.ContainsAny(kind, "\n\r\x1b") {
			t.Errorf("got %q", kind)
		}
	})
}
