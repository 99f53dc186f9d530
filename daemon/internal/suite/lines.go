package suite

import (
	"slices"
	"strings"
)

// A lineFormat is a manifest that is a program, or a plain list. Only lines that are surely just a dependency stay.
type lineFormat struct {
	// dependency matches such a line whole. Its groups make up the dependency's name.
	dependency expression
	// local matches a dependency at a path or an address, which stays only if the dependency is new.
	local expression
	// engine matches a dependency whose mere presence decides which tests run.
	engine expression
	// wrap makes lines that can be added at the end.
	wrap func(line string) string
}

// testEngine matches the libraries that Maven, Gradle and .NET find tests with. Without them, they pass with no test run.
var testEngine = lazily(`(?i)junit(-(jupiter|vintage|platform))?(-(engine|launcher|api))?($|[:'"])|testng|` +
	`Test\.Sdk|TestAdapter|xunit\.runner|^(xunit|nunit|mstest)$`)

var (
	requirementLines = lineFormat{
		dependency: lazily(`^(?:-e +)?([\w./][\w./-]*)(?:[^\w./-].*)?$|^--hash=`),
		local:      lazily(`[@/]`),
	}
	gemfileLines = lineFormat{
		dependency: lazily(`^gem ['"]([\w.-]+)['"](?:, *(?:\w+: *|:\w+ *=> *)?(?:['"][^'"#]*['"]|:?\w+|\[[\w:, ]*\]))* *(?:#.*)?$`),
		local:      lazily(`\b(path|git|github|source)(:| *=>)`),
	}
	gradleLines = lineFormat{
		dependency: lazily(`^(\w*(?:[iI]mplementation|[aA]pi|[cC]ompileOnly|[rR]untimeOnly|[aA]nnotationProcessor))[ (]+` +
			`(?:platform\()?(?:['"]([\w.-]+:[\w.-]+)(?::[\w.+-]+|:\$\w+|:\$\{\w+\})?['"]|(libs\.[\w.]+)|project\(['"]([\w:-]+)['"]\))\)*$|` +
			`^(include)[ (]+['"]([\w:-]+)['"]\)?$|^(version) *= *['"][\w.+-]+['"]$`),
		engine: testEngine,
		wrap: func(line string) string {
			if strings.HasPrefix(line, "include") || strings.HasPrefix(line, "version") {
				return line
			}
			return "dependencies {\n    " + line + "\n}"
		},
	}
)

func (f lineFormat) name(line string) (string, bool) {
	m := f.dependency().FindStringSubmatch(strings.TrimSpace(line))
	if m == nil {
		return "", false
	}
	return strings.ToLower(strings.Join(m[1:], " ")), true
}

// fixed reports whether a dependency may be neither added nor dropped.
func (f lineFormat) fixed(line string) bool { return f.engine != nil && f.engine().MatchString(line) }

// outline returns what must be as reviewed: the lines that aren't dependencies, and the names of the fixed ones.
func (f lineFormat) outline(lines []string) (kept []string) {
	for _, line := range lines {
		name, isDependency := f.name(line)
		switch line := strings.TrimSpace(line); {
		case isDependency && f.fixed(line):
			kept = append(kept, name)
		case !isDependency && line != "" && !strings.HasPrefix(line, "#") && !strings.HasPrefix(line, "// "):
			kept = append(kept, line)
		}
	}
	return kept
}

func (f lineFormat) merge(m merging) (string, error) {
	reviewed, job := strings.Split(m.reviewed, "\n"), strings.Split(m.job, "\n")
	asReviewed := slices.Equal(f.outline(reviewed), f.outline(job))
	existing, wanted := map[string][]int{}, map[string]bool{}
	for i, line := range reviewed {
		if name, ok := f.name(line); ok {
			existing[name] = append(existing[name], i)
		}
	}
	merged := slices.Clone(reviewed)
	for _, line := range job {
		name, ok := f.name(line)
		wanted[name] = true
		isSame := func(i int) bool { return strings.TrimSpace(reviewed[i]) == strings.TrimSpace(line) }
		switch {
		case !ok || slices.ContainsFunc(existing[name], isSame):
		case existing[name] == nil && f.fixed(line):
		case existing[name] == nil && f.wrap != nil:
			merged = append(merged, f.wrap(strings.TrimSpace(line)))
		case existing[name] == nil:
			merged = append(merged, line)
		case f.local != nil && f.local().MatchString(line):
			asReviewed = false
		default:
			merged[existing[name][0]] = line
		}
	}
	// A project that Gradle no longer includes takes its tests with it.
	for name := range existing {
		asReviewed = asReviewed && (wanted[name] || !strings.Contains(name, " include "))
	}
	if asReviewed {
		return m.job, nil
	}
	return strings.Join(merged, "\n") + "\n", nil
}

var sectionStart = lazily(`(?m)^\[.*`)

// mergeSections merges an INI file. It keeps the job's sections that stay, and the reviewed ones that don't.
func mergeSections(m merging, stays func(header, text string) bool) string {
	split := func(text string) (fixed, rest string) {
		var fixedParts, restParts []string
		end := len(text)
		for _, span := range slices.Backward(append([][]int{{0, 0}}, sectionStart().FindAllStringIndex(text, -1)...)) {
			section := strings.TrimSpace(text[span[0]:end]) + "\n"
			if stays(strings.TrimSpace(text[span[0]:span[1]]), section) {
				restParts = append(restParts, section)
			} else if strings.TrimSpace(comment().ReplaceAllString(section, "")) != "" {
				fixedParts = append(fixedParts, section)
			}
			end = span[0]
		}
		slices.Reverse(fixedParts)
		slices.Reverse(restParts)
		return strings.Join(fixedParts, ""), strings.Join(restParts, "")
	}
	wanted, _ := split(m.reviewed)
	got, rest := split(m.job)
	if wanted == got {
		return m.job
	}
	return wanted + rest
}

func mergeSetupCfg(m merging) (string, error) {
	return mergeSections(m, func(header, text string) bool {
		return (header == "[metadata]" || strings.HasPrefix(header, "[options")) && !strings.Contains(text, "pytest11")
	}), nil
}

// mergeGitmodules keeps new submodules. An existing one could be told not to be checked out.
func mergeGitmodules(m merging) (string, error) {
	return mergeSections(m, func(header, text string) bool {
		_, rest, _ := strings.Cut(text, "path = ")
		folder, _, _ := strings.Cut(rest, "\n")
		return header != "" && !strings.Contains(m.reviewed, header) && !strings.Contains(m.reviewed+"\n", "path = "+folder+"\n")
	}), nil
}
