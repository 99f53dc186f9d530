#!/usr/bin/env bash
# Installs Countersign in each way that docs/engineer.md gives, away from the checkout,
# and has each installation record a job and verify it. Of the other platforms it
# builds only what is quick: the Windows verifier, and the host's program for macOS.
set -euo pipefail
cd "$(dirname "$0")/.."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
arch=$(go env GOHOSTARCH)
version=1.2.3

fail() {
	echo "packages: $*" >&2
	exit 1
}

unset "${!KIWI_@}" "${!KOLO_@}" "${!GIT_@}" "${!GITHUB_@}" "${!AWS_@}" SUDO_USER DESTDIR SOURCE_DATE_EPOCH XDG_CONFIG_HOME
export AWS_ACCESS_KEY_ID=test AWS_SECRET_ACCESS_KEY=test AWS_EC2_METADATA_DISABLED=true AWS_ENDPOINT_URL=http://127.0.0.1:1
export GIT_CONFIG_NOSYSTEM=1 GIT_CONFIG_GLOBAL=/dev/null
export GIT_{AUTHOR,COMMITTER}_NAME=test GIT_{AUTHOR,COMMITTER}_EMAIL=test@example.com

# start FILE COMMAND... runs a server until its subshell ends, and waits for its URL in FILE.
start() {
	"${@:2}" >"$1" 2>"$1.log" &
	servers+=($!)
	trap 'kill "${servers[@]}" 2>/dev/null; wait' EXIT
	local deadline=$((SECONDS + 60))
	until [ -s "$1" ]; do
		if ! kill -0 $! 2>/dev/null || [ "$SECONDS" -ge "$deadline" ]; then fail "$2 did not start: $(cat "$1.log")"; fi
		sleep 0.1
	done
}

# main_job PREFIX [GATEWAY...] uses the programs under PREFIX as a newcomer would.
main_job() (
	echo "-- the programs in ${1#"$scratch"/}"
	export PATH=$1/bin:$PATH HOME
	HOME=$(mktemp -d "$scratch/home.XXXXXX")
	export KOLO_HOME=$HOME/.kolo
	cd "$HOME"
	for program in countersign countersign-local countersign-admin; do
		[[ $("$1/bin/$program" --version) == "$program version $version "* ]] || fail "$program is not version $version."
	done
	bash -ec 'source "$0" && complete -p countersign' "$1/share/bash-completion/completions/countersign" >/dev/null

	start url countersign-local --data data --listen 127.0.0.1:0
	# shellcheck source=/dev/null
	source data/demo.env
	countersign enroll "$(countersign org invite --mode byoc)" >/dev/null

	git init -q -b main work
	git -C work commit -q --allow-empty -m Start
	job() { (cd work && countersign run --task 'Add a file' --guard 'test -f added' "$@" -- touch added) >run.out 2>&1; }
	if ! job; then
		grep -q 'no sandbox can be set up here' run.out && job --sandbox none || fail "the job failed: $(cat run.out)"
	fi

	curl -fsS --noproxy '*' "$KIWI_API_URL/.well-known/kiwi-signing-keys.json" >keys.json
	countersign export --save-checkpoint head.txt >chain.jsonl
	grep -q '"final_outcome":"pass"' chain.jsonl || fail "the chain has no job that passed."
	verify() { KOLO_HOME=$HOME/auditor countersign verify - --keys keys.json --org demo --checkpoint head.txt; }
	verify <chain.jsonl | sed -n 1p | grep '^Verified'
	status=0
	sed 's/Add a file/Add a mile/' chain.jsonl | verify 2>/dev/null || status=$?
	[ "$status" -eq 1 ] || fail "verify exited with $status on an edited record, not 1."

	if [ $# -gt 1 ]; then
		start gateway "${@:2}" --listen 127.0.0.1:0
		curl -fsS --noproxy '*' "$(cat gateway)/health" | grep -F '"integrity"'
	fi
)

# The work tree, not HEAD, is what is being checked.
origin=$scratch/origin clone="$scratch/a clone"
git init -q -b main "$origin"
git ls-files -z --cached --others --exclude-standard | tar -c --null --ignore-failed-read -T - 2>/dev/null | tar -x -C "$origin"
git -C "$origin" add --all
git -C "$origin" commit -q -m Release
[[ $(cd "$origin" && sh infra/packaging/version.sh) == 0.0.0+2*.* ]] || fail "a commit with no tag has no version."
git -C "$origin" tag "v$version"
(umask 077 && git clone -q "file://$origin" "$clone")

echo "-- make install"
prefix="$scratch/a prefix"
! make -s -C "$clone" install PREFIX="$clone/LICENSE/below" 2>"$scratch/refusal" && grep -q 'PREFIX=~/.local' "$scratch/refusal" ||
	fail "make install did not explain a PREFIX that it can't write."
make -s -C "$clone" install PREFIX="$prefix" 2>/dev/null

echo "-- make dist, from two checkouts"
platforms="linux/$arch windows/amd64"
make -s -C "$origin" dist PLATFORMS="$platforms" >/dev/null
(umask 077 && TZ=Pacific/Auckland make -s -C "$clone" dist PLATFORMS="$platforms" >/dev/null)
diff "$origin/dist/SHA256SUMS" "$clone/dist/SHA256SUMS" || fail "two builds of one commit differ."
(cd "$clone/dist" && sha256sum --check SHA256SUMS)
if [ "$arch" = amd64 ]; then
	sum=$(sha256sum <"$clone/dist/countersign_${version}_linux_amd64.tar.gz")
	grep -qxF "  ARCHIVE_SHA256: \"${sum%% *}\"" "$clone/dist/countersign_${version}_gate.yml" || fail "the gate's workflow doesn't pin the archive."
fi

mkdir "$scratch/archive"
tar -xzf "$clone/dist/countersign_${version}_linux_$arch.tar.gz" -C "$scratch/archive" --strip-components=1
grep -q '^======== github.com/spf13/cobra ' "$scratch/archive/share/doc/countersign/NOTICES.txt" || fail "the archive lacks its notices."
dpkg-deb --extract "$clone/dist/countersign_${version}_$arch.deb" "$scratch/deb"
read -ra gateway < <(sed -n 's/^ExecStart=//p' "$scratch/deb/usr/lib/systemd/system/countersign@.service")
gateway[0]=$scratch/deb${gateway[0]}

# Nothing that is installed may need the source.
rm -rf "$origin" "$clone"
main_job "$prefix"
main_job "$scratch/archive"
main_job "$scratch/deb/usr" "${gateway[@]}"

echo "-- macOS"
GOOS=darwin GOARCH=arm64 make -s build BIN="$scratch/darwin" PROGRAMS=./daemon/cmd/countersign
! PREFIX=$prefix sh infra/packaging/install.sh install "$scratch/darwin" 2>/dev/null && "$prefix/bin/countersign" version >/dev/null ||
	fail "a program for another machine was installed."

make -s uninstall PREFIX="$prefix"
[ -z "$(find "$prefix" -type f)" ] || fail "make uninstall left $(find "$prefix" -type f)"
