#!/usr/bin/env bash
# Builds a release in dist/. `make dist` runs it, and takes VERSION (by default version.sh's) and PLATFORMS.
# It makes an archive for each platform, a .deb for Linux, the Lambda zips with their template, the merge gate's
# workflow and SHA256SUMS. With the same Go and packing tools, one commit always gives the same SHA256SUMS.
# MAINTAINER is the .deb's "Name <address>", and SOURCE_DATE_EPOCH the time of every packed file.
#
#   dist.sh VERSION PLATFORM...   a platform is linux/ARCH, darwin/ARCH, windows/ARCH or lambda
set -euo pipefail

version=$1
shift
here=infra/packaging

fail() {
	echo "make dist: $*" >&2
	exit 2
}

[[ $version =~ ^[0-9]+\.[0-9]+\.[0-9]+([-+][0-9A-Za-z.+-]*[0-9A-Za-z])?$ ]] ||
	fail "the version \"$version\" is not of the form 1.2.3; tag the commit v1.2.3, or set VERSION."
[ $# -gt 0 ] || fail "PLATFORMS is empty."
tools=(tar gzip zip sha256sum)
for platform; do
	case $platform in
	linux/amd64 | linux/arm64) tools+=(dpkg-deb) ;;
	darwin/amd64 | darwin/arm64 | windows/amd64 | windows/arm64 | lambda) ;;
	*) fail "there is no platform \"$platform\"; PLATFORMS takes lambda, and linux, darwin or windows with /amd64 or /arm64." ;;
	esac
done
for tool in "${tools[@]}"; do
	command -v "$tool" >/dev/null || fail "$tool is not on PATH. On Debian, \`sudo apt-get install tar gzip zip coreutils dpkg\`."
done
[[ $(tar --version) == *GNU* ]] || fail "this tar is not GNU tar. Build releases on Linux."

# Nothing of this machine, user or hour may reach the files.
umask 022
unset GOOS GOARCH GOEXPERIMENT GOFIPS140 TAR_OPTIONS GZIP ZIP ZIPOPT MAKEFLAGS "${!DPKG_@}"
export LC_ALL=C TZ=UTC GOFLAGS=-mod=readonly GOWORK=off GOAMD64=v1 GOARM64=v8.0 CGO_ENABLED=0
if [ -z "${SOURCE_DATE_EPOCH:-}" ]; then
	# With no commit of its own, the source gets the earliest time that a zip can hold.
	SOURCE_DATE_EPOCH=$(git --git-dir=.git log -1 --no-show-signature --format=%ct 2>/dev/null || echo 315532800)
fi
export SOURCE_DATE_EPOCH

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
out=$work/dist
mkdir "$out"

build() { make --silent --no-print-directory VERSION="$version" LDFLAGS='-s -w' "$@"; }

# settle FOLDER gives its files one time, and modes that don't depend on the checkout's.
settle() {
	chmod -R u=rwX,go=rX,a-s "$1"
	find "$1" -exec touch --no-dereference --date="@$SOURCE_DATE_EPOCH" {} +
}

# The archives list no folders, so unpacking one over a prefix changes the mode of none.
files() { find "$@" -type f -printf '%P\n' | sort; }

pack_zip() {
	settle "$1"
	(cd "$1" && files . | zip -q -X "$out/$2.zip" -@)
}

pack_tar() {
	settle "$1"
	files "$1" | tar -C "$1" -c --format=ustar --owner=0 --group=0 --numeric-owner --transform="s,^,$2/," -T - | gzip -n >"$out/$2.tar.gz"
}

# licences FOLDER PACKAGE... puts ours there, and those of what the packages link.
licences() {
	install -D -m 644 LICENSE "$1/LICENSE"
	bash $here/notices.sh "${@:2}" >"$1/NOTICES.txt"
}

unix() {
	local tree=$work/$name/usr
	local doc=$tree/share/doc/countersign
	build build BIN="$work/bin"
	DESTDIR=$work/$name PREFIX=/usr sh $here/install.sh install "$work/bin" "$work/native"
	licences "$doc" ./{daemon,localstack,infra}/cmd/...
	sh $here/manual.sh "$doc"
	[ "$GOOS" = linux ] || rm -r "${tree:?}/lib" "$tree/share/countersign"
	pack_tar "$tree" "$name"
	[ "$GOOS" != linux ] || deb "$work/$name"
	[ "$GOOS/$GOARCH" != linux/amd64 ] || gate "$out/$name.tar.gz"
}

# gate ARCHIVE writes the reusable workflow, pinned to that archive. `countersign init --gate` adds its address.
gate() {
	local sum
	sum=$(sha256sum <"$1")
	sed "s/^  ARCHIVE_SHA256: .*/  ARCHIVE_SHA256: \"${sum%% *}\"/" .github/workflows/gate.yml >"$out/countersign_${version}_gate.yml"
}

# deb ROOT turns an installed tree into Debian's layout, and packs it.
deb() {
	local root=$1 doc=$1/usr/share/doc/countersign deb_version=${version//-/\~}
	local maintainer=${MAINTAINER:-Countersign maintainers <maintainers@countersign.invalid>}
	mv "$root/usr/share/zsh/"{site-functions,vendor-completions}
	sed -i 's,^ExecStart=,&/usr/bin/,' "$root/usr/lib/systemd/system/countersign@.service"
	ln -sf copyright "$doc/LICENSE" # the README links to it
	cat $here/deb/copyright >"$doc/copyright"
	printf 'countersign (%s) stable; urgency=medium\n\n  * See CHANGELOG.md.\n\n -- %s  %s\n' \
		"$deb_version" "$maintainer" "$(date -R --date="@$SOURCE_DATE_EPOCH")" | gzip -9n >"$doc/changelog.gz"
	install -D -m 644 $here/deb/lintian-overrides "$root/usr/share/lintian/overrides/countersign"

	install -D -m 755 -t "$root/DEBIAN" $here/deb/{postinst,prerm,postrm}
	(cd "$root" && find usr -type f | sort | xargs -d '\n' md5sum >DEBIAN/md5sums)
	cat - $here/deb/control >"$root/DEBIAN/control" <<-END
		Package: countersign
		Version: $deb_version
		Architecture: $GOARCH
		Maintainer: $maintainer
		Installed-Size: $(find "$root/usr" -type f -printf '%s\n' | awk '{ kib += int(($1 + 1023) / 1024) } END { print kib }')
	END
	settle "$root"
	dpkg-deb --root-owner-group -Zgzip -z6 --build "$root" "$out/countersign_${version}_$GOARCH.deb" >/dev/null
}

windows() {
	build build BIN="$work/$name" PROGRAMS=./daemon/cmd/countersign
	licences "$work/$name" ./daemon/cmd/countersign
	pack_zip "$work/$name" "$name"
}

# Each function's zip, and a template that deploys those zips instead of building.
lambda() {
	local template=$out/countersign_${version}_template.yaml resource function
	sed -e '/^    CodeUri: \.$/d' -e '/^    Metadata:$/{N;/BuildMethod: makefile$/d}' template.yaml >"$template"
	while read -r resource; do
		function=${resource,,}
		name=countersign_${version}_lambda_$function
		build "build-${resource}Function" ARTIFACTS_DIR="$work/$name"
		GOOS=linux GOARCH=arm64 licences "$work/$name" "./functions/cmd/$function"
		pack_zip "$work/$name" "$name"
		sed -i "/^  ${resource}Function:$/,/^    Properties:$/s/^    Properties:$/&\n      CodeUri: $name.zip/" "$template"
	done < <(sed -n 's/^  \([A-Za-z]*\)Function:$/\1/p' template.yaml | grep .)
}

# These write the shell completions.
build build BIN="$work/native"
for platform; do
	echo "building $platform" >&2
	name=countersign_${version}_${platform/\//_}
	case $platform in
	lambda) lambda ;;
	windows/*) GOOS=windows GOARCH=${platform#*/} windows ;;
	*) GOOS=${platform%/*} GOARCH=${platform#*/} unix ;;
	esac
done

(cd "$out" && sha256sum -- * >SHA256SUMS)
rm -rf dist
mv "$out" dist
cat dist/SHA256SUMS
