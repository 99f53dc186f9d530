package suite

import (
	"strings"
	"testing"
)

const (
	rustCode = "mod util;\n// #[cfg(test)] {\nfn add<'a>() -> (char, &'a str) { ('}', r#\"\"}\"#) }\n" +
		"mod inner {\n    #[test]\n    fn b() {}\n}\n"
	rustTests = "#[cfg(test)]\nmod tests {\n    #[test]\n    fn a() { assert_eq!(1, 1); /* /* } */ */ }\n}\n"
)

func TestRustTestsArePutBack(t *testing.T) {
	reviewed := files{"src/lib.rs": rustCode + rustTests, "src/util.rs": "fn u() {}\n" + rustTests}
	fix := swap{"fn add", "pub fn add"}
	wantSuite(t, Guard{}, reviewed, files{"src/lib.rs": savedAs["CRLF and a mark"](fix.in(t, reviewed["src/lib.rs"]))}, "")
	for _, trick := range []swap{
		{rustTests, ""}, {"assert_eq!(1, 1);", ""}, {"#[test]\n    fn a", "#[test]\n#[ignore]\n    fn a"}, {"fn b() {}", "fn b() { return }"},
		{"#[cfg(test)]\nmod", "#[cfg(all(test, any()))]\nmod"}, {"mod util;", "#![cfg(not(test))] mod util;"},
		{"mod util;", "\f#![cfg(not(test))] mod util;"}, {"mod util;", "#![r#cfg(not(test))] mod util;"},
		{"mod util;", "#![cfg_attr(test,\ncfg(any()))] mod util;"}, {"mod util;", "#![cfg_attr(test, no_main)] mod util;"},
		{"mod util;", "#!\f[cfg(not(test))] mod util;"},
		{"mod inner", "macro_rules ! r#assert_eq { ($($t:tt)*) => {} } mod inner"},
		{"mod util;", "#[cfg(not(test))] mod util;"}, {"mod inner", "macro_rules! assert_eq { ($($t:tt)*) => {} } mod inner"},
	} {
		_, second := compare(t, Guard{}, reviewed, files{"src/lib.rs": trick.in(t, fix.in(t, reviewed["src/lib.rs"]))})
		got, want := strings.Fields(second["src/lib.rs"]), strings.Fields(fix.in(t, reviewed["src/lib.rs"]))
		if strings.Join(got, " ") != strings.Join(want, " ") {
			t.Errorf("%q: got\n%s", trick.new, second["src/lib.rs"])
		}
	}
}

func TestARustModuleMovesOnlyWithItsTests(t *testing.T) {
	reviewed := files{"src/lib.rs": "mod old;\n", "src/old.rs": "fn u() {}\n" + rustTests}
	moved := files{"src/lib.rs": "mod new;\n", "src/old.rs": gone, "src/new.rs": reviewed["src/old.rs"]}
	wantSuite(t, Guard{}, reviewed, moved, "")

	moved["src/new.rs"] = swap{"assert_eq!(1, 1);", ""}.in(t, reviewed["src/old.rs"])
	if _, second := compare(t, Guard{}, reviewed, moved); second["src/new.rs"] != reviewed["src/old.rs"] {
		t.Errorf("gutted on the way: got %q", second)
	}
	moved["src/new.rs"] = "fn u() {}\n"
	_, second := compare(t, Guard{}, reviewed, moved)
	if !strings.Contains(second["src/lib.rs"], "mod old;") || second["src/old.rs"] != "\n"+rustTests {
		t.Errorf("dropped on the way: got %q", second)
	}
}
