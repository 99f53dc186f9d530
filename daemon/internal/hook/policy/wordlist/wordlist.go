// Package wordlist reads the lists in the policy's tables. They are strings of
// words, so that a hook spends nothing on building them as it starts.
package wordlist

import "strings"

// Has reports whether word is in a list that is separated by spaces.
func Has(list, word string) bool {
	for item := range strings.SplitSeq(list, " ") {
		if item == word {
			return word != ""
		}
	}
	return false
}
