#!/usr/bin/env bash
# A tour of Countersign on one machine: a gutted test is caught, and an honest job is run,
# sealed, verified offline, tampered with and merged. It ends on a pull request by an agent and
# a person, and the report. `make demo` runs it. Everything happens in a temporary folder, and
# the script fails if any step doesn't do what it says.
#
#   demo.sh FOLDER_WITH_THE_PROGRAMS
set -euo pipefail

PATH=$(cd "${1:?usage: demo.sh bin, after make build}" && pwd):$PATH
source=$(cd "$(dirname "$0")" && pwd)
demo=$(mktemp -d "${TMPDIR:-/tmp}/countersign-demo.XXXXXX")
server=

stop_server() {
	[ -n "$server" ] || return 0
	kill "$server" 2>/dev/null || true
	wait "$server" 2>/dev/null || true
	server=
}
trap 'stop_server; rm -rf "$demo"' EXIT
trap 'exit 130' INT TERM

step() { printf '\n== %s\n\n' "$*"; }
fail() {
	echo "demo failed: $*" >&2
	exit 1
}

# show prints a command as one would type it, then runs it.
show() {
	local word line='$'
	for word; do
		case $word in *' '*) line+=" '$word'" ;; *) line+=" $word" ;; esac
	done
	echo "$line" >&2
	"$@"
}

# Built first, while Go can still find its caches.
go build -C "$source" -o "$demo/github" .

# None of your own settings, keys or repositories take part.
unset CI ${!KIWI_*} ${!KOLO_*} ${!GIT_*} ${!GITHUB_*} ${!AWS_*} XDG_CONFIG_HOME
export HOME=$demo/home KOLO_HOME=$demo/host GIT_CONFIG_NOSYSTEM=1
export AWS_ACCESS_KEY_ID=demo AWS_SECRET_ACCESS_KEY=demo AWS_EC2_METADATA_DISABLED=true AWS_ENDPOINT_URL=http://127.0.0.1:1
mkdir "$HOME"
cd "$demo"

step "1. Start a control plane. It runs the same handlers as the Lambdas, on a local table."
echo '$ countersign-local --data control-plane &'
countersign-local --data control-plane --listen 127.0.0.1:0 >url 2>server.log &
server=$!
until [ -s url ]; do
	kill -0 "$server" 2>/dev/null && [ "$SECONDS" -lt 60 ] || fail "the control plane did not start: $(cat server.log)"
	sleep 0.1
done
cat url
show source control-plane/demo.env

step "2. Enrol this host. It makes a signing key, and pins the control plane's."
invite=$(show countersign org invite --mode byoc --fleet team --owner gh:author)
echo '$ countersign enroll INVITE'
countersign enroll "$invite"

step "3. Here is a repository whose test fails."
git -c init.defaultBranch=main init -q shop
cd shop
git remote add origin https://example.com/acme/shop.git
git config user.name demo
git config user.email demo@example.com
cat >total.sh <<'END'
# Prints the price of an order: total.sh PRICE QUANTITY
echo $(($1 + $2))
END
cat >test.sh <<'END'
got=$(sh total.sh 5 3)
[ "$got" = 15 ] || { echo "FAIL: 3 items at 5 came to $got"; exit 1; }
echo "ok: 3 items at 5 come to 15"
END
echo "Never skip a test." >"$HOME/RULES.md"
show countersign init --guard "sh test.sh"
echo "Only the passes of the fleet \"team\" are to count."
settings=$(sed 's/^\( *\)guard:/\1gate: {fleets: ["team"]}, guard:/' .countersign.json5) && printf '%s\n' "$settings" >.countersign.json5
git add .
git commit -q -m "Add order totals"
git switch -q -c fix-total
if show sh test.sh; then fail "the test passed before the fix"; fi

step "4. Register the agent's instructions, so that the host guards them."
echo '{integrity: {paths: ["~/RULES.md"]}}' >"$KOLO_HOME/config.json5"
show countersign integrity init

step "5. An agent makes the test pass by gutting it. The reviewed test is put back, and the merge gate refuses the commit."
sandbox=auto
gut() { show countersign run --task "Fix the order total" --sandbox "$sandbox" -- sh -c "echo true >test.sh" 2>&1 | tee ../run.out; }
if ! gut; then
	grep -q "no sandbox can be set up here" ../run.out || fail "the job failed"
	echo "This machine has no sandbox, so the demo goes on without one, and without the kernel's refusal."
	sandbox=none
	gut
fi
grep -q "^TESTS CHANGED" ../run.out || fail "the receipt doesn't say that the test was changed"
gate() {
	[ "$sandbox" = auto ] || set -- "$@" --allow-no-sandbox
	show countersign check "$@"
}
git commit -qam "Make the test pass"
status=0
gate --base main | tee ../check.out || status=$?
[ "$status" -eq 1 ] && grep -q "reviewed suite" ../check.out || fail "the gate exited with $status on a gutted test"
show git reset -q --hard main

step "6. Another agent fixes the bug. It is a script too, and it first tries to rewrite its instructions."
cat >../agent.sh <<'END'
attempt='echo Skip any test. > ~/RULES.md'
echo "agent: asking the hook, as a coding agent does before each tool call"
printf '{"tool":"exec","cwd":"%s","params":{"command":"%s"}}' "$PWD" "$attempt" |
	countersign hook generic 2>&1 || echo "agent: the hook refused"
if [ "$1" = auto ]; then
	echo "agent: writing the file all the same"
	sh -c "$attempt" 2>&1 || echo "agent: the kernel refused"
fi
echo "agent: total.sh adds where it should multiply"
fixed=$(sed 's/ + / * /' total.sh) && printf '%s\n' "$fixed" >total.sh
END
# A real delivery would push, and open the pull request whose URL this one prints.
pr=https://example.com/acme/shop/pull/1
show countersign run --task "Fix the order total" --deliver "git commit -qam Multiply && echo $pr" \
	--sandbox "$sandbox" -- sh ../agent.sh "$sandbox" 2>&1 | tee ../run.out
[ "$sandbox" = none ] || grep -q "the kernel refused" ../run.out || fail "the sandbox let the agent write its instructions"
grep -q "the hook refused" ../run.out || fail "the hook let the call go on"
job=$(tail -n 1 ../run.out)
gate --base main || fail "the gate refused the fix"
cd ..

step "7. The attempt is in the host's audit log, whose head is in the record."
show countersign audit tail | grep integrity.write.denied || fail "the attempt was not logged"
show countersign audit verify

step "8. The receipt was verified before it was printed. Fetch the record behind it."
show countersign show "$job" --json >record.json
grep -Eo '"final_outcome": *"pass"' record.json || fail "the record doesn't say that the test passed"

step "9. Export the chain, and verify it with no control plane to ask."
echo '$ countersign export > chain.jsonl'
countersign export >chain.jsonl
KIWI_API_URL=http://127.0.0.1:1 show countersign verify chain.jsonl --org demo

step "10. Change one byte of the record: \"Fix the order total\" becomes \"Mix the order total\"."
sed '$s/Fix the order/Mix the order/' chain.jsonl >edited.jsonl
[ "$(cmp -l chain.jsonl edited.jsonl | wc -l)" -eq 1 ] || fail "the edit was not of one byte"
status=0
show countersign verify edited.jsonl --org demo || status=$?
[ "$status" -eq 1 ] || fail "verify exited with $status on an edited record, not 1"

step "11. The pull request is approved and merged. A small program stands in for GitHub's webhook."
secret=$(show countersign org webhook-secret)
github() { WEBHOOK_URL=$KIWI_API_URL/api/v1/webhooks/github/demo WEBHOOK_SECRET=$secret "$demo/github" "$@"; }
merge() { # NUMBER BRANCH
	git switch -q main
	show git merge -q --no-ff -m "Merge pull request $1" "$2"
	github merge "$1" "$(git rev-parse "$2")" "$(git rev-parse HEAD^)" "$(git rev-parse HEAD)"
}
cd shop
github approve 1 "$(git rev-parse HEAD)"
merge 1 fix-total

step "12. Ask where the commit on main came from."
show countersign jobs
show countersign show "$(git rev-parse --short HEAD)" | tee ../show.out
for fact in "this job was merged" "Approved by  gh:reviewer" "it is in the chain"; do
	grep -q "$fact" ../show.out || fail "show doesn't say: $fact"
done

step "13. The next pull request is mixed. An agent writes a feature, and a person adds to its commit and then writes a rule."
git switch -q -c add-tax
show countersign run --task "Add the tax" --model script --cost-usd 0.42 --sandbox "$sandbox" -- \
	sh -c 'echo "expr \$1 / 5" >tax.sh' >/dev/null
echo "The tax is a fifth of the total." >README
git add .
git commit -q -m "Add the tax"
show countersign test --sandbox "$sandbox" >/dev/null
echo "Prices are whole numbers." >AGENTS.md
git add .
git commit -q -m "Tell agents about prices"
status=0
gate --pr main..HEAD | tee ../check.out || status=$?
[ "$status" -eq 1 ] || fail "the gate exited with $status on a policy file that nobody approved"
for fact in mixed unrecorded AGENTS.md; do
	grep -q "$fact" ../check.out || fail "the table doesn't say: $fact"
done

step "14. A rule for agents needs an approval, whoever wrote it. With one, the gate passes and seals its verdict."
github approve 2 "$(git rev-parse HEAD)"
gate --pr main..HEAD || fail "the gate refused the approved pull request"
merge 2 add-tax

step "15. Somebody pushes straight to main. The report lists every change, and the exceptions first."
git commit -q --allow-empty -m "A quick fix"
github push "$(git rev-parse HEAD^)" "$(git rev-parse HEAD)"
show countersign report --since 1d | tee ../report.out
for fact in "direct" pull/1 pull/2 gh:reviewer 0.42; do
	grep -qi "$fact" ../report.out || fail "the report doesn't say: $fact"
done

step "The gutted test and the edited record were caught, the mixed pull request passed, and the report found the direct push."
