package suite

import (
	"strings"
	"testing"
)

func TestDisguisedSettingsArePutBack(t *testing.T) {
	const crate = "[package]\nname = 'calc'\n"
	reviewed := files{
		"setup.cfg": "[metadata]\nname = calc\n", "build.gradle": "apply plugin: 'java'\n", "Cargo.toml": crate, "src/main.rs": "",
		"src/bin/tool.rs": "", "package.json": `{"name": "calc", "devDependencies": {"chai": "4"}}`, "test/helpers/index.js": "",
	}
	for _, c := range []struct{ file, job, trick string }{
		{"setup.cfg", "[metadata]\nname = calc\r[tool:pytest]\raddopts = --co\n", "addopts"},
		{"setup.cfg", "[metadata]\nname = calc\f[tool:pytest]\faddopts = --co\n", "addopts"},
		{"build.gradle", "apply plugin: 'java'\n// note\rtest.enabled = false\n", "enabled"},
		{"Cargo.toml", "[project]\nname = 'calc'\nautotests = false\n", "autotests"},
		{"Cargo.toml", crate + "[[bin]]\nname = 'calc'\npath = 'src/other.rs'\n", "other.rs"},
		{"Cargo.toml", crate + "[[bin]]\nname = 'tool'\npath = 'src/other.rs'\n", "other.rs"},
		{"package.json", `{"name": "chai", "exports": "./fake.js", "devDependencies": {"chai": "4"}}`, `"name": "chai"`},
		{"test/helpers/package.json", `{"main": "../../fake.js"}`, "fake.js"},
		{"src/main.rs", "#!/bin/run \"\n#![cfg(not(test))]\n", "cfg"},
	} {
		if _, second := compare(t, Guard{}, reviewed, files{c.file: c.job}); strings.Contains(second[c.file], c.trick) {
			t.Errorf("%s: the second run has %q", c.file, second[c.file])
		}
	}
	honest := crate + "[[bin]]\nname = 'calc'\npath = 'src/main.rs'\n[[bin]]\nname = 'new'\npath = 'src/new.rs'\n"
	if _, second := compare(t, Guard{}, reviewed, files{"Cargo.toml": honest}); second["Cargo.toml"] != honest {
		t.Errorf("new programs: got %q", second["Cargo.toml"])
	}
}

func TestDeepManifestsArePutBackWhole(t *testing.T) {
	reviewed := files{"package.json": "{}", "Cargo.toml": "[package]\n"}
	for _, change := range []files{
		{"package.json": `{"scripts": {}, "a": ` + strings.Repeat("[", 5000) + strings.Repeat("]", 5000) + "}"},
		{"Cargo.toml": "test = 1\n" + strings.Repeat("a.", 5000) + "a = 1\n"},
		{"Cargo.toml": "a = " + strings.Repeat("[", 1_000_000)},
	} {
		_, second := compare(t, Guard{}, reviewed, change)
		if changed := reviewed.diff(second); len(changed) > 0 {
			t.Errorf("%q is not as reviewed", changed)
		}
	}
}
