# Stands in for Claude Code, and edits shop.go. In a job it prints a result. Elsewhere it is a
# session of one turn, which it reports if the reader has installed the hooks.
report() { # EVENT
	[ -z "$COUNTERSIGN_JOB_ID" ] && grep -qs 'hook record claude' ~/.claude/settings.json || return 0
	printf '{"hook_event_name":"%s","session_id":"s%s","cwd":"%s","prompt":"Fix it"}' "$1" $$ "$PWD" | countersign hook record claude
}
report SessionStart
report UserPromptSubmit
echo "// Done." >>shop.go
report Stop
report SessionEnd
echo '{"type":"result"}'
