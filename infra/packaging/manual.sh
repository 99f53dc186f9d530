#!/bin/sh
# Copies the manual to a folder, with the files elsewhere in the source that its pages link to.
#
#   manual.sh FOLDER
set -eu

cp -R README.md CHANGELOG.md LICENSE docs "$1"
grep -oh '](\.\./[^)#]*' docs/*.md | cut -d/ -f2- | sort -u | while read -r file; do
	mkdir -p "$1/$(dirname "$file")"
	cp "$file" "$1/$file"
done
