package agent

var geminiPreferences = []Preference{
	{Paths: "model.name ui.theme", Takes: isName},
	{Paths: "security.auth.selectedType", Values: "oauth-personal gemini-api-key"}, // a cloud's login opens its store to jobs
	{Paths: "ui.inlineThinkingMode", Values: "off full"},
	{Paths: "ui.loadingPhrases", Values: "tips witty all off"},
	{Paths: "ui.errorVerbosity", Values: "low full"},
	{Paths: "ui.footer.items", Takes: isStrings},
	{Takes: isBool, Paths: `general.vimMode general.enableNotifications ide.hasSeenNudge ui.autoThemeSwitching ui.hideWindowTitle
		ui.showStatusInTitle ui.dynamicWindowTitle ui.hideTips ui.showShortcutsHint ui.compactToolOutput ui.hideBanner
		ui.hideContextSummary ui.hideFooter ui.showMemoryUsage ui.showLineNumbers ui.showCitations ui.showModelInfoInChat
		ui.showUserIdentity ui.useAlternateBuffer ui.useBackgroundColor ui.incrementalRendering ui.showSpinner
		ui.accessibility.screenReader ui.footer.showLabels ui.footer.hideCWD ui.footer.hideSandboxStatus ui.footer.hideModelInfo
		ui.footer.hideContextPercentage`},
}
