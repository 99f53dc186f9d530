package agent

// claudePreferences are typed as its schema has them, since it skips a whole file, hooks and all, for one value of another type.
var claudePreferences = []Preference{
	{Paths: "model advisorModel theme", Takes: isName},
	{Paths: "language", Takes: isLanguage},
	{Paths: "effortLevel modelSettings.*.effortLevel", Values: "low medium high xhigh max"},
	{Paths: "outputStyle", Values: "default Explanatory Learning"}, // any other names a file of instructions
	{Paths: "editorMode", Values: "normal vim"},
	{Paths: "tui", Values: "default fullscreen"},
	{Takes: isBool, Paths: `alwaysThinkingEnabled fastMode verbose autoCompactEnabled autoScrollEnabled spinnerTipsEnabled
		prefersReducedMotion promptSuggestionEnabled syntaxHighlightingDisabled showThinkingSummaries showTurnDuration
		showMessageTimestamps terminalProgressBarEnabled todoFeatureEnabled awaySummaryEnabled skipDangerousModePermissionPrompt`},
	{Paths: "permissions.allow", Takes: isStrings},
	{Paths: "permissions.deny permissions.ask", Takes: isEmptyList},
}
