package shell

import (
	"errors"
	"runtime"
	"runtime/metrics"
	"strings"
)

const (
	maxScript = 4 << 20
	maxTree   = 96 << 20 // allocated while one script is parsed
	maxSteps  = 200_000
	maxBytes  = 128 << 20 // of text expanded or passed on, in all
	maxValue  = 1 << 20   // a longer variable or substitution is unknown
	maxDepth  = 1000
)

// halt unwinds the analysis, which passes through the expander's callbacks.
type halt struct{ err error }

var (
	errLong   = halt{errors.New("it is longer than 4 MiB")}
	errTree   = halt{errors.New("parsing it takes more than 96 MiB")}
	errSteps  = halt{errors.New("following it takes more than 200,000 steps")}
	errBytes  = halt{errors.New("it expands to more than 128 MiB")}
	errDeep   = halt{errors.New("it nests too deeply; the limit is about 1,000 levels")}
	errGlob   = halt{errors.New("one of its words has more than 4,096 wildcards or 256 braces")}
	errTokens = halt{errors.New("its inline program has more than 200,000 tokens")}
	errPatch  = halt{errors.New("its patch names more than 20,000 files")}
)

func (a *analysis) spend(steps, bytes int) {
	if a.steps += steps; a.steps > maxSteps {
		panic(errSteps)
	}
	if a.bytes += bytes; a.bytes > maxBytes {
		panic(errBytes)
	}
}

func (f frame) deeper(by int) frame {
	if f.depth += by; f.depth > maxDepth {
		panic(errDeep)
	}
	f.spend(1, 0)
	return f
}

// A leash feeds the parser, and stops it before it overflows the stack or fills
// memory. It has no limits of its own, and a byte of script can take 150 as a tree.
type leash struct {
	source *strings.Reader
	start  uint64 // 0 for a script too short to matter
}

func newLeash(source string) leash {
	l := leash{source: strings.NewReader(source)}
	if len(source) > 64<<10 {
		l.start = allocated()
	}
	return l
}

func (l leash) Read(p []byte) (int, error) {
	if runtime.Callers(20*maxDepth, make([]uintptr, 1)) > 0 {
		panic(errDeep)
	}
	if l.start > 0 && allocated()-l.start > maxTree {
		panic(errTree)
	}
	return l.source.Read(p)
}

// allocated counts the whole process, so other work can only bring a refusal sooner.
func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
