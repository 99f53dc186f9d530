package escape

import "testing"

func TestEscapes(t *testing.T) {
	for _, c := range [][2]string{
		{Line("a\x1b[2J\r\n\u009b\u202e\xff é👩\u200d💻\""), `a\x1b[2J\r\n\u009b\u202e\xff é👩` + "\u200d💻\""},
		{Indented("a\nb\a", "  "), "a\n  b\\a"},
		{string(JSON([]byte("{\n\"\u202e\U000e0041\x7fé\":1}"))), "{\n" + `"\u202e\udb40\udc41\u007fé":1}`},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestARunnerIsGivenNoCommand(t *testing.T) {
	if got, want := Indented("a ##[error]b\n ::add-mask::c\nd::e", ""), "a ##\\x5berror]b\n \\x3a:add-mask::c\nd::e"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got, want := string(JSON([]byte(`["###[error]"]`))), `["###\u005berror]"]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
