#!/bin/sh
# Prints the version of the source in the current folder:
#
#   1.2.3              the commit tagged v1.2.3
#   1.2.3+TIME.COMMIT  a later commit, or 0.0.0+TIME.COMMIT with no tag; uncommitted changes add .dirty
#   0.0.0+unknown      outside git

# Without a .git of its own, the source may be lying in some other project's repository.
if [ ! -e .git ] || ! commit=$(git rev-parse --verify --quiet HEAD 2>/dev/null); then
	echo 0.0.0+unknown
	exit
fi

tag=$(git describe --tags --abbrev=0 --match 'v[0-9]*.[0-9]*.[0-9]*' --exclude '*[!0-9A-Za-z.-]*' 2>/dev/null)
# The user's own ignore list is left out, so that root gets the same answer under sudo.
dirty=$(git --no-optional-locks -c core.excludesFile=/dev/null status --porcelain --untracked-files=normal | sed 's/.*/.dirty/;q')
if [ -n "$tag" ] && [ -z "$dirty" ] && [ "$(git rev-parse "$tag^{commit}")" = "$commit" ]; then
	echo "${tag#v}"
	exit
fi

# The commit's time orders versions, and unlike a count of commits it is the same in a shallow clone.
time=$(TZ=UTC git log -1 --no-show-signature --format=%cd --date=format-local:%Y%m%d%H%M%S)
tag=${tag:-v0.0.0}
printf '%s+%s.%.12s%s\n' "${tag#v}" "$time" "$commit" "$dirty"
