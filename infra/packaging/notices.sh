#!/usr/bin/env bash
# Prints the licences and notices of all that is linked into some programs, for $GOOS and $GOARCH.
#
#   notices.sh PACKAGE...
set -euo pipefail
export LC_ALL=C

# notices TITLE ROOT reads folders, and prints the notices in them.
notices() {
	local folder file found=
	while read -r folder; do
		while read -r file; do
			printf '\n======== %s: %s\n\n' "$1" "${file#"$2"/}"
			cat "$file"
			found=1
		done < <(find "$folder/" -maxdepth 1 -type f -regextype posix-extended \
			-iregex '.*/(licen[cs]e|copying|notice|patents)[^/]*' ! -name '*.go' | sort)
	done
	[ -n "$found" ] || { echo "$1 has no licence file in $2, so it can't be shipped." >&2 && exit 1; }
}

echo "Countersign is built with the following software."
root=$("${GO:-go}" env GOROOT)
notices "$("${GO:-go}" env GOVERSION)" "$root" <<<"$root"

# Data that was copied into our own packages has its licence beside it.
own=$("${GO:-go}" list -deps -f '{{if and .Module .Module.Main}}{{.Dir}}{{end}}' "$@")
while read -r folder; do
	if compgen -G "$folder/LICENSE.*" >/dev/null; then notices "Countersign's ${folder##*/}" "$folder" <<<"$folder"; fi
done <<<"$own"

# A package that was copied into a module may have a licence of its own.
linked=$("${GO:-go}" list -deps -f '{{if and .Module (not .Module.Main)}}{{.Module}}|{{.Module.Dir}}|{{.Dir}}{{end}}' "$@")
while IFS='|' read -r module root; do
	{ echo "$root" && grep -F "$module|" <<<"$linked" | cut -d '|' -f 3; } | sort -u | notices "$module" "$root"
done < <(cut -d '|' -f 1,2 <<<"$linked" | sort -u)
