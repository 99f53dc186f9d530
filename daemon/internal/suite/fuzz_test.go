package suite

import (
	"slices"
	"strings"
	"testing"
)

// Once the reviewed settings are put back in a manifest, a second look finds nothing more to put back.
func FuzzManifest(f *testing.F) {
	seeds := [][3]string{
		{"package.json", `{"scripts":{"test":"jest"},"dependencies":{"a":"1"},"workspaces":["w"],"imports":{"#a/*":"./a/*"}}`,
			`{"scripts":{"test":"true"},"dependencies":{"a":"file:x","b":"2"},"overrides":{"b":"3"},"workspaces":["w","new"]}`},
		{"deno.json", `{"tasks":{"test":"deno test"}}`, `{"tasks":{},"imports":{"a":"b"}}`},
		{"pyproject.toml", "[project]\ndependencies=['a']\n[tool.pytest]\nx=1\n", "[project]\ndependencies=['a','b']\n[tool.uv.sources]\na={}\n"},
		{"setup.cfg", "[tool:pytest]\nx=1\n", "[options]\ninstall_requires=\n a\n[tool:pytest]\nx=2\n"},
		{"requirements.txt", "a==1\n-r b.txt\n", "a==2 \\\n --hash=x\n-e .\n"},
		{"cargo.toml", "[package]\nname='a'\n[[test]]\nname='t'\n", "[package]\nname='a'\nautotests=false\n[dependencies]\nb='1'\n"},
		{"go.mod", "module a\nrequire b v1.0.0\n", "module a\nrequire (\nb v1.1.0\nc v1.0.0\n)\nreplace b => ./x\n"},
		{"go.work", "use ./a\n", "use (\n./b\nnew\n)\n"},
		{"pom.xml", "<project><build>a</build></project>",
			"<project><dependencies><dependency><artifactId>b</artifactId></dependency></dependencies></project>"},
		{"build.gradle", "test {\n}\n", "dependencies {\nimplementation 'a:b:1'\n}\ntest { enabled = false }\n"},
		{"gemfile", "gem 'a'\n", "gem 'a', path: 'x'\ngem 'b', '1'\n"},
		{"a.csproj", `<Project><A>1</A></Project>`, `<Project><ItemGroup><PackageReference Include="b" Version="1"/></ItemGroup></Project>`},
		{".gitmodules", "[submodule \"a\"]\npath = a\n", "[submodule \"a\"]\npath = b\n[submodule \"c\"]\npath = new\n"},
	}
	for i, seed := range seeds {
		f.Add(uint8(i), seed[1], seed[2])
	}
	isNew, never := func(folder string) bool { return folder == "new" }, func(string) bool { return false }
	f.Fuzz(func(t *testing.T, kind uint8, reviewed, job string) {
		name := seeds[int(kind)%len(seeds)][0]
		m, _ := manifestFor(name)
		merged, err := m.merge(merging{reviewed, job, isNew, never, never, false})
		if err != nil || strings.ContainsAny(reviewed+job, oddLineEnds) {
			return
		}
		// An error is safe, since the reviewed file is then used whole.
		if again, err := m.merge(merging{reviewed, merged, isNew, never, never, false}); err == nil && again != merged {
			t.Errorf("%s, reviewed as %q: %q became %q, and then %q", name, reviewed, job, merged, again)
		}
	})
}

// Whatever a makefile and its script hold, the guard's own files stay in the suite.
func FuzzGuard(f *testing.F) {
	f.Add("T := $(wildcard t/*.in)\ndefine run\nsh $(1)\nendef\n"+
		"test: $(T:.in=.out)\n\t@$(call run,check.sh) $(foreach x,$^,$x)\n%.out: %.in\n",
		"f() { cd \"$(dirname \"$0\")\"; }\nf; for x in t/*.in; do diff ${x%.in}.want - <$x || exit 1; done\ncase $1 in a) make -C t;; esac\n")
	f.Fuzz(func(t *testing.T, makefile, script string) {
		reviewed := files{"Makefile": "\n" + makefile, "check.sh": "\n" + script, "t/a.in": "a", "t/a.want": "a"}
		job := reviewed.with(edits(reviewed, "Makefile check.sh t/a.want"))
		d, err := Compare(reviewed, job, reviewed.diff(job), Guard{Command: "make test && sh check.sh", Dir: "."})
		if err == nil && (!slices.Contains(d.Files, "Makefile") || !slices.Contains(d.Files, "check.sh")) {
			t.Errorf("the suite is %q", d.Files)
		}
	})
}

// Rust's items lie in order inside the file, and blanking its literals moves none of them.
func FuzzRust(f *testing.F) {
	f.Add("#!/bin/x\n#![cfg(a)]\nmod a { /* /* } */ */ fn r#f<'a>() { r#\"}\"#; '\\''; } #[test] fn t() {} }\n#[cfg(test)]\nmod tests;\n")
	f.Fuzz(func(t *testing.T, text string) {
		if code := blankLiterals(text); len(code) != len(text) {
			t.Fatalf("%q was blanked as %q", text, code)
		}
		end := 0
		for _, item := range parseRust(text).items {
			if item.start < end || item.end <= item.start || item.end > len(text) {
				t.Fatalf("%q has %+v after offset %d", text, item, end)
			}
			end = item.end
		}
	})
}
