package pattern_test

import (
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/countersign/countersign/daemon/internal/integrity/pattern"
)

func TestSieveLetsEveryMatchThrough(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	path := func(names ...string) (path string) {
		for range 1 + random.IntN(4) {
			path = filepath.Join(path, names[random.IntN(len(names))])
		}
		return path
	}
	matched, held := 0, 0
	for range 20_000 {
		text, base := path("a", "b", "ab", "*", "**", "a*", "{a,b}", `\a`), []string{"/", "/a"}[random.IntN(2)]
		set, err := pattern.Compile([]string{text}, base, "")
		if err != nil {
			t.Fatal(err)
		}
		file := "/" + path("a", "b", "ab", "c")
		switch passes := set.Sieve(filepath.Dir(file))(filepath.Base(file)); {
		case set.Match(file) && !passes:
			t.Fatalf("%q from %s matches %s, which the sieve holds back", text, base, file)
		case set.Match(file):
			matched++
		case !passes:
			held++
		}
	}
	if matched < 1000 || held < 1000 {
		t.Errorf("only %d matched, and %d were held back", matched, held)
	}
}
