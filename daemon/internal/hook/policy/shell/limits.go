package shell

import "strings"

// The parser has no limits of its own, so maxScript and maxOpeners bound its memory and its stack.
const (
	maxScript   = 256 << 10
	maxUnparsed = 64 << 10 // such a script is parsed again in other ways
	maxOpeners  = 16_000   // the marks that take the parser a level deeper for the fewest bytes
	maxDepth    = 1000
	maxSteps    = 200_000
	maxBytes    = 128 << 20 // of text expanded or passed on, in all
	maxText     = 1 << 20   // a longer stream is unknown
	maxValue    = 32 << 10  // a longer variable or substitution is unknown
	maxRounds   = 256       // of all loops, after which only items that name a protected file are followed
	maxPattern  = 4096
	maxPath     = 4096
	maxTexts    = 1024    // that an inline expression may be
	maxPatched  = 20_000  // files in a patch
	maxWalk     = 50_000  // entries in one walk
	maxEntries  = 500_000 // entries listed in all
	maxFile     = 8 << 20
	maxRead     = 32 << 20 // bytes read in all
)

// A Limit says which limit a command has passed.
type Limit string

func (l Limit) Error() string { return string(l) }

const (
	errLong     Limit = "it is longer than 256 KiB"
	errUnparsed Limit = "it is not valid bash, and is longer than 64 KiB"
	errOpeners  Limit = "it has more than 16,000 opening brackets, `!`, `?` and `if`"
	errDeep     Limit = "it nests too deeply; the limit is about 1,000 levels"
	errSteps    Limit = "following it takes more than 200,000 steps"
	errBytes    Limit = "it expands to more than 128 MiB"
	errWord     Limit = "one of its words has more than 4,096 wildcards, or more than 256 braces or 16,384 alternatives"
	errPatch    Limit = "the patch names more than 20,000 files"
)

// halt unwinds the analysis, which passes through the expander's callbacks.
type halt struct{ err error }

func require(within bool, limit Limit) {
	if !within {
		panic(halt{limit})
	}
}

func (a *analysis) spend(steps, bytes int) {
	a.steps += steps
	a.bytes += bytes
	require(a.steps <= maxSteps, errSteps)
	require(a.bytes <= maxBytes, errBytes)
}

func (a *analysis) spendPath(path string) { a.spend(0, 256+len(path)*(1+strings.Count(path, "/")/8)) }

func (f frame) deeper(by int) frame {
	f.depth += by
	require(f.depth <= maxDepth, errDeep)
	f.spend(1, 0)
	return f
}

func countAny(text, chars string) (n int) {
	for _, c := range chars {
		n += strings.Count(text, string(c))
	}
	return n
}

// shielded runs a step of the parser or the expander, which panic on some odd input.
func shielded(step func()) {
	defer func() {
		if r, ok := recover().(halt); ok {
			panic(r)
		}
	}()
	step()
}
