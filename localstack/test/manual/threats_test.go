package manual_test

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// A claim ends with its tests, as in (`hook/hook.txtar`, `api/TestSomething`).
var namedTest = regexp.MustCompile("`([\\w/]+)/(\\w+\\.txtar|Test\\w+)`")

// testExists looks for a transcript or a Go test in a suite of localstack/test, or else in a package of the module.
func testExists(folder, name string) bool {
	if strings.HasSuffix(name, ".txtar") {
		_, err := os.Stat(path.Join("..", folder, "testdata", name))
		return err == nil
	}
	inSuite := must(filepath.Glob(path.Join("..", folder, "*_test.go")))
	inPackage := must(filepath.Glob(path.Join(root, folder, "*_test.go")))
	return slices.ContainsFunc(slices.Concat(inSuite, inPackage), func(file string) bool {
		return strings.Contains(string(must(os.ReadFile(file))), "\nfunc "+name+"(")
	})
}

func TestEachClaimOfTheThreatModelNamesATest(t *testing.T) {
	claims := strings.Split(string(must(os.ReadFile(root+"/docs/threat-model.md"))), "\n- ")[1:]
	if len(claims) == 0 {
		t.Fatal("the threat model lists no claims")
	}
	for _, claim := range claims {
		claim, _, _ = strings.Cut(claim, "\n\n")
		tests := namedTest.FindAllStringSubmatch(claim, -1)
		if len(tests) == 0 {
			t.Errorf("no test for: %s", claim)
		}
		for _, test := range tests {
			if !testExists(test[1], test[2]) {
				t.Errorf("there is no test %s", test[0])
			}
		}
	}
}
