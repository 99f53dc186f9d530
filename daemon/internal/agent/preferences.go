package agent

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/shared/saved"
)

// A preference is a member of a settings file that the agent saves in ordinary use, and that runs no code and
// switches no hook off. Only some values qualify: Claude Code skips a whole file, hooks and all, for one of the wrong type.
type preference struct {
	// paths are dotted, with spaces between them. A * stands for any model's name.
	paths string
	takes func(value any) bool
}

// preferences is the allow-list. Codex has none, since it saves its own to another file than its hooks.
func (a *Agent) preferences() []preference {
	switch a {
	case &claude:
		return []preference{
			{"model advisorModel theme language", isName},
			{"effortLevel modelSettings.*.effortLevel", isOneOf("low", "medium", "high", "xhigh", "max")},
			{"outputStyle", isOneOf("default", "Explanatory", "Learning")}, // any other names a file of instructions
			{"editorMode", isOneOf("normal", "vim")},
			{"tui", isOneOf("default", "fullscreen")},
			{`alwaysThinkingEnabled fastMode verbose autoCompactEnabled autoScrollEnabled spinnerTipsEnabled prefersReducedMotion
				promptSuggestionEnabled syntaxHighlightingDisabled showThinkingSummaries showTurnDuration showMessageTimestamps
				terminalProgressBarEnabled todoFeatureEnabled awaySummaryEnabled skipDangerousModePermissionPrompt`, isBool},
			{"permissions.allow", isStrings},
			{"permissions.deny permissions.ask", isEmptyList},
		}
	case &gemini:
		return []preference{
			{"model.name ui.theme", isName},
			{"security.auth.selectedType", isOneOf("oauth-personal", "gemini-api-key")}, // a cloud's login opens its store to jobs
			{"ui.inlineThinkingMode", isOneOf("off", "full")},
			{"ui.loadingPhrases", isOneOf("tips", "witty", "all", "off")},
			{"ui.errorVerbosity", isOneOf("low", "full")},
			{"ui.footer.items", isStrings},
			{`general.vimMode general.enableNotifications ide.hasSeenNudge ui.autoThemeSwitching ui.hideWindowTitle ui.showStatusInTitle
				ui.dynamicWindowTitle ui.hideTips ui.showShortcutsHint ui.compactToolOutput ui.hideBanner ui.hideContextSummary
				ui.hideFooter ui.showMemoryUsage ui.showLineNumbers ui.showCitations ui.showModelInfoInChat ui.showUserIdentity
				ui.useAlternateBuffer ui.useBackgroundColor ui.incrementalRendering ui.showSpinner ui.accessibility.screenReader
				ui.footer.showLabels ui.footer.hideCWD ui.footer.hideSandboxStatus ui.footer.hideModelInfo
				ui.footer.hideContextPercentage`, isBool},
		}
	}
	return nil
}

func isBool(value any) bool {
	_, ok := value.(bool)
	return ok
}

// isName refuses a $, by which Gemini CLI would send a variable's value as a model's name.
func isName(value any) bool {
	name, ok := value.(string)
	return ok && len(name) <= 200 && strings.Count(name, " ") <= 3 && !strings.ContainsAny(name, "$\r\n")
}

func isOneOf(names ...string) func(any) bool {
	return func(value any) bool {
		name, ok := value.(string)
		return ok && slices.Contains(names, name)
	}
}

func isStrings(value any) bool {
	list, ok := value.([]any)
	return ok && !slices.ContainsFunc(list, func(item any) bool {
		_, ok := item.(string)
		return !ok
	})
}

func isEmptyList(value any) bool {
	list, ok := value.([]any)
	return ok && len(list) == 0
}

// HasPreferences reports whether the agent saves any in the files that take its hooks.
func (a *Agent) HasPreferences() bool { return a.preferences() != nil }

// PersonalSettings returns the agent whose personal settings file a repository's path names, or nil.
func PersonalSettings(path string) *Agent {
	if strings.HasSuffix("/"+path, "/.claude/settings.local.json") {
		return &claude
	}
	return nil
}

// ParseSettings reads a settings file's bytes. It refuses all that two parsers could read differently, or that
// this agent's can't: a repeated member, invalid Unicode, and comments or a byte-order mark where it takes none.
func (a *Agent) ParseSettings(text []byte) (map[string]any, error) {
	if a == &claude {
		text = bytes.TrimPrefix(text, []byte("\ufeff"))
	}
	if a.Settings.Comments {
		text = regexp.MustCompile(stringOrComment).ReplaceAllFunc(text, func(match []byte) []byte {
			if match[0] == '"' {
				return match
			}
			return []byte(" ")
		})
	}
	members := map[string]any{}
	if len(bytes.Trim(text, " \t\r\n")) == 0 {
		return members, nil
	}
	if err := saved.CheckCount(text); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(text, &members); err != nil {
		return nil, err
	}
	if members == nil {
		return nil, errors.New("it is null")
	}
	return members, nil
}

// DropPreferences deletes the preferences from parsed settings, with the objects that hold nothing else.
func (a *Agent) DropPreferences(members map[string]any) {
	for _, p := range a.preferences() {
		for path := range strings.FieldsSeq(p.paths) {
			p.drop(members, path)
		}
	}
}

func (p preference) drop(members map[string]any, path string) {
	first, rest, nested := strings.Cut(path, ".")
	for name, value := range members {
		if name != first && (first != "*" || slices.Contains([]string{"__proto__", "constructor", "prototype"}, name)) {
			continue
		}
		inner, isObject := value.(map[string]any)
		if nested && isObject {
			p.drop(inner, rest)
		}
		if nested && isObject && len(inner) == 0 || !nested && p.takes(value) {
			delete(members, name)
		}
	}
}

// AllowRules returns the rules by which a settings file lets a tool run with no question asked.
func (a *Agent) AllowRules(text []byte) (rules []string) {
	members, _ := a.ParseSettings(text) // a file that can't be parsed allows nothing
	permissions, _ := members["permissions"].(map[string]any)
	list, _ := permissions["allow"].([]any)
	for _, item := range list {
		if rule, ok := item.(string); ok {
			rules = append(rules, rule)
		}
	}
	return rules
}
