#!/bin/sh
# Plays a session of Claude Code: claude SESSION STEP..., or claude SESSION FILE with a turn's steps on each line.
# It ends without a word unless a step is quit, as if it were killed.
session=$1
shift
if [ -f "$1" ]; then eval "set -- $(tr '\n' ' ' <"$1")"; fi
transcript=$WORK/$session.jsonl
hook() { # COMMAND EVENT MEMBERS
	printf '{"hook_event_name":"%s","session_id":"%s","cwd":"%s","transcript_path":"%s"%s}' "$2" "$session" "$PWD" "$transcript" "$3" |
		countersign hook $1 || echo "the hook of $2 failed"
}
event() { hook 'record claude' "$@"; }
call() { # TOOL INPUT COMMAND
	calls=$((calls + 1))
	members=",\"tool_name\":\"$1\",\"tool_use_id\":\"$$-$calls\",\"tool_input\":$2"
	hook claude PreToolUse "$members"
	eval "$3"
	event PostToolUse "$members"
}
for step; do
	rest=${step#*=}
	case $step in
	start) event SessionStart ;;
	prompt=*) event UserPromptSubmit ",\"prompt\":\"$rest\"" ;;
	write=*) call Write "{\"file_path\":\"$PWD/$rest\",\"content\":\"x\"}" "echo $session >>$rest" ;;
	run=*) call Bash "{\"command\":\"$rest\"}" "$rest" ;;
	tokens=*)
		answers=$((answers + 1))
		printf '{"type":"assistant","message":{"id":"%s","model":"opus","stop_reason":"end_turn","usage":%s}}\n' \
			"$$-$answers" "{\"input_tokens\":$rest,\"output_tokens\":1}" >>"$transcript"
		;;
	cost=*) echo "{\"type\":\"cost-state\",\"totalCostUSD\":$rest}" >>"$transcript" ;;
	stop) event Stop ;;
	quit) event SessionEnd ;;
	# The clock of files moves in steps, and a person is slower than one.
	person=*) sleep 0.03 && eval "$rest" ;;
	*) echo "there is no step $step" && exit 1 ;;
	esac
done
