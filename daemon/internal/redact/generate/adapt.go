package main

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A sourceRule is a rule as betterleaks writes it. Its filters are not read: they spare a scanner's
// user the placeholders, which redaction may as well hide, and redact has its own test for ordinary text.
type sourceRule struct {
	ID, Regex, Path string
	Keywords        []string
	SkipReport      bool
}

// An adapted rule holds the fields of redact's rule.
type adapted struct{ start, keywords, pattern string }

var (
	// Redact finds these by their place or by a shape of its own, and keeps more of the text around them.
	foundOtherwise = regexp.MustCompile(`^(generic-|curl-|kubernetes-|private-key$|jwt$|gcp-(service|application)-|` +
		`azure-(app|servicebus|storage)-)|-(connection-string|sensitive-url)$`)
	notSecret = regexp.MustCompile(`-(id|pub-key|pub-api-key|public-key)(\.\d+)?$`)
	// These match only if a word stands somewhere else in the file, and would be too loose without it.
	needsAFile = regexp.MustCompile(`^(canadian-digital|facebook-access|lob|midtrans|ovh|salesforce|tableau|twilio)-`)
	// "Anything within so many characters of a vendor's name" takes in whole sentences.
	nearAName = regexp.MustCompile(`\(\?:\.\|\[\\n\\r\]\)|\[\\s\\S\]\{|\(\?s:\.`)

	// The set wants a quote or a space after a token, but in a sentence a comma or a bracket may follow.
	closing = regexp.MustCompile(`\(\?:(\\\\\?\['"\\x60\]\|\[\\s;\]|\[\\x60'"\\s;\])\|\\\\\[nr\]\|\$(\|\\b)?\)$|\\b$`)
	opening = regexp.MustCompile(`^(\(\?i\))?(\\b|\(\?:\^\|\[[^\]]+\]\))`)
	// A vendor's prefix, and then one run of characters.
	prefixed = regexp.MustCompile(`^((?:\(\?i\))?\(?[\w-]+[_-](?:\(\?i\))?(?:\[[^\]]+\]|\\w))\{(\d+)(?:,\d*)?\}(\)?)$`)
)

const (
	assignment      = `(?:=|>|:{1,3}=`
	shortestKeyword = 3  // redact indexes this many bytes
	shortestRun     = 20 // of a prefixed token that was cut short
)

func (r sourceRule) wanted() bool {
	// The set doesn't report the user names and addresses that it only pairs with a secret.
	return r.Regex != "" && r.Path == "" && !r.SkipReport && !needsAFile.MatchString(r.ID) &&
		!foundOtherwise.MatchString(r.ID) && !notSecret.MatchString(r.ID) && !nearAName.MatchString(r.Regex)
}

func (r sourceRule) adapt() (adapted, error) {
	pattern, start := closing.ReplaceAllString(r.Regex, ""), "inWord"
	if opening.MatchString(pattern) {
		pattern, start = opening.ReplaceAllString(pattern, "$1"), "atWord"
	}
	if strings.Contains(pattern, assignment) {
		start = "atLabel"
		// A token whose own prefix is the keyword needs no label.
		_, token, _ := strings.Cut(pattern, `\s=]{0,5}`)
		plain := strings.ToLower(strings.NewReplacer(`\`, "", "(", "", "?:", "").Replace(token))
		if slices.ContainsFunc(r.Keywords, func(k string) bool { return strings.HasPrefix(plain, k) }) {
			pattern, start = "(?i)"+token, "atWord"
		}
	}
	if parts := prefixed.FindStringSubmatch(pattern); parts != nil {
		if n, _ := strconv.Atoi(parts[2]); n > shortestRun {
			pattern = parts[1] + "{" + strconv.Itoa(shortestRun) + ",}" + parts[3]
		}
	}
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return adapted{}, err
	}
	// Some rules wait for the vendor's name elsewhere in a file. A task has the token alone.
	prefix, _ := compiled.LiteralPrefix()
	prefix = strings.ToLower(prefix)
	keywords := slices.Clone(r.Keywords)
	if !slices.ContainsFunc(keywords, func(k string) bool { return strings.HasPrefix(prefix, k) || strings.HasPrefix(k, prefix) }) {
		keywords = append(keywords, prefix)
	}
	keywords = slices.DeleteFunc(keywords, func(k string) bool { return len(k) < shortestKeyword || strings.Contains(k, " ") })
	return adapted{start, strings.ToLower(strings.Join(keywords, " ")), pattern}, nil
}
