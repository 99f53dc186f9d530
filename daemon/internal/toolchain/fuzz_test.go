package toolchain

import (
	"testing"
)

// A setting that is left out of a tool's file is not found in the copy either.
func FuzzFormats(f *testing.F) {
	formats := []format{lineFormat, tomlFormat, yamlFormat, xmlFormat, gitFormat}
	for i, seed := range []string{
		"registry=https://u:p@a.test/ # b\ntoken=secret\n[global]\nurl =\n  https://a.test\n  secret\n",
		"[a]\nb = ['c', 'secret', 1]\ntoken = 'secret'\n",
		"a:\n  b: [c, secret, true]\n  token: secret\n",
		`<a><b key="c" value="secret"/><b>d</b><token>secret</token></a>`,
		"[url \"https://a.test/\"]\n\tinsteadOf = \"b\\n\" ; c\n\ttoken = secret\n[core] bare\n",
	} {
		f.Add(uint8(i), []byte(seed))
	}
	f.Fuzz(func(t *testing.T, which uint8, text []byte) {
		rewrite := formats[int(which)%len(formats)]
		copied := rewrite(text, func(_, value string) bool { return value != "secret" })
		rewrite(copied, func(key, value string) bool {
			if value == "secret" {
				t.Errorf("%q was copied as %q, which gives %s the value", text, copied, key)
			}
			return true
		})
	})
}
