#!/bin/sh
# Lays Countersign's files out under $DESTDIR$PREFIX, for `make install` and for every package.
#
#   install.sh check
#   install.sh install PROGRAMS [NATIVE]   NATIVE has builds that run here, if PROGRAMS' don't
#   install.sh uninstall
set -eu
umask 022

: "${PREFIX=/usr/local}"
# Only some shells expand the tilde in `make PREFIX=~/.local`.
# shellcheck disable=SC2088
case ${PREFIX:?is empty; name a folder, such as /usr/local} in '~' | '~/'*) PREFIX=$HOME${PREFIX#?} ;; esac
# The advice about PATH must hold in any folder.
case $PREFIX in /*) ;; *) PREFIX=$PWD/$PREFIX ;; esac
root=${DESTDIR:-}$PREFIX

# each_file ACTION calls ACTION PATH MODE COMMAND..., where COMMAND prints the file.
each_file() {
	for program in countersign countersign-local countersign-admin; do
		$1 "bin/$program" 755 cat "$programs/$program"
	done
	for program in countersign countersign-admin; do
		$1 "share/bash-completion/completions/$program" 644 "$native/$program" completion bash
		$1 "share/zsh/site-functions/_$program" 644 "$native/$program" completion zsh
		$1 "share/fish/vendor_completions.d/$program.fish" 644 "$native/$program" completion fish
	done
	$1 lib/systemd/system/countersign@.service 644 cat daemon/packaging/countersign@.service
	$1 share/countersign/countersign.apparmor 644 cat daemon/packaging/countersign.apparmor
}

check() {
	folder=$(dirname "$root/$1")
	while [ ! -e "$folder" ]; do folder=$(dirname "$folder"); done
	[ -d "$folder" ] && [ -w "$folder" ] && return
	echo "$folder is not a folder that you can write, so nothing was changed. $remedy" >&2
	exit 2
}

# A rename replaces a program that is running, and never leaves half of one.
put() {
	path=$root/$1 mode=$2
	shift 2
	mkdir -p "$(dirname "$path")"
	trap 'rm -f "$path.new"' EXIT
	"$@" >"$path.new"
	chmod "$mode" "$path.new"
	mv -f "$path.new" "$path"
}

check_if_present() { [ ! -e "$root/$1" ] || check "$1"; }

remove() {
	[ -e "$root/$1" ] || return 0
	rm -f "$root/$1"
	removed=$((removed + 1))
}

programs=${2:-} native=${3:-${2:-}}
remedy="Run \`make install PREFIX=~/.local\`, or \`make build && sudo make install\`."
case $1 in
check) each_file check ;;
install)
	# With GOOS or GOARCH exported, a working installation would be replaced by programs for another machine.
	"$native/countersign" version >/dev/null 2>&1 || {
		echo "$native/countersign doesn't run on this machine, so nothing was changed." \
			"Unset GOOS and GOARCH; \`make dist\` builds for others." >&2
		exit 2
	}
	each_file put
	[ -z "${DESTDIR:-}" ] || exit 0
	echo "Installed $("$root/bin/countersign" version) in $root/bin"
	found=$(command -v countersign) || found=
	# shellcheck disable=SC3013 # every sh in use has -ef
	[ "$found" -ef "$root/bin/countersign" ] ||
		echo "Your PATH finds ${found:-no countersign}. To use this one: export PATH=\"$root/bin:\$PATH\"" >&2
	;;
uninstall)
	remedy="Run \`sudo make uninstall PREFIX='$PREFIX'\`." removed=0
	each_file check_if_present
	each_file remove
	rmdir "$root/share/countersign" 2>/dev/null || true
	[ ! -d "$root/share/doc/countersign" ] || echo "A release's manual stays in $root/share/doc/countersign." >&2
	if [ "$removed" -eq 0 ]; then
		echo "Countersign is not installed under $root; give the PREFIX that you installed with." >&2
	else
		echo "Removed Countersign from $root. Each host's keys, spool and audit log stay in its KOLO_HOME."
	fi
	;;
esac
