package wire

import (
	"regexp"
	"sync"
)

// lazyPattern compiles at first use, since every hook call starts a program that has this package.
func lazyPattern(source string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(source) })
}
