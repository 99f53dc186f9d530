package saved_test

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/countersign/countersign/shared/saved"
)

func TestValuesAndTheirLines(t *testing.T) {
	const text = "\ufeff{\"a\":1}\r\n\r\n{\r\n\"b\":2\r\n}\n\n {\"c\":3}{}\n\n{oops"
	for _, r := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
		var got []string
		for values := saved.NewValues(r, 1<<10); ; {
			value, line, err := values.Next()
			got = append(got, fmt.Sprintf("%d:%s", line, value))
			if err != nil {
				break
			}
		}
		if want := []string{`1:{"a":1}`, "3:{\r\n\"b\":2\r\n}", `7:{"c":3}`, "7:{}", "9:"}; !slices.Equal(got, want) {
			t.Errorf("got %q", got)
		}
	}
}

type endless byte

func (e endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(e)
	}
	return len(p), nil
}

func TestEndlessInputIsRefused(t *testing.T) {
	for _, r := range []io.Reader{endless(' '), io.MultiReader(strings.NewReader(`{"a":"`), endless('x'))} {
		if _, _, err := saved.NewValues(r, 1<<16).Next(); !errors.Is(err, saved.ErrTooLarge) {
			t.Errorf("got %v", err)
		}
	}
	if _, err := saved.ReadAll(endless('x'), 1<<16); !errors.Is(err, saved.ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}

func TestManySmallValuesAreNotOneLargeOne(t *testing.T) {
	values := saved.NewValues(strings.NewReader(strings.Repeat("{\"a\":1}\n", 50_000)), 8<<10)
	for range 50_000 {
		if _, line, err := values.Next(); err != nil {
			t.Fatal(line, err)
		}
	}
}

func TestAValueIsReturnedWithoutWaitingForMore(t *testing.T) {
	r, w := io.Pipe()
	defer w.Close()
	values := saved.NewValues(r, 1<<20)
	for _, size := range []int{1, 100, 5000, 300_000} {
		want := `{"a":"` + strings.Repeat("x", size) + `"}`
		go func() { _, _ = io.WriteString(w, want+"\n") }()
		if got, _, err := values.Next(); err != nil || string(got) != want {
			t.Fatalf("a value of %d bytes: %v", size, err)
		}
	}
}
