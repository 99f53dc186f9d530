# Wrote this folder, with the programs of release 7dc6bca first on PATH and an empty HOME. Its files are not regenerated.
set -e
out=$(cd "$(dirname "$0")" && pwd)
cd "$HOME"
countersign-local --data data >url &
trap "kill $!" EXIT
until [ -s url ]; do sleep 0.1; done
. data/demo.env
countersign enroll "$(countersign org invite)"
echo '{integrity: {repoPaths: ["AGENTS.md"]}}' >"$KOLO_HOME/config.json5"
sh "$out/../shop.sh"
cd shop
job() {
	id=$1 work=$2
	shift 2
	countersign run --job-id "$id" --task t --guard 'make test' "$@" -- sh "$out/work.sh" "$work" || true
}
job honest fix
git reset -q --hard
job gutted gut
git reset -q --hard
sh "$out/work.sh" gut-and-commit
job after-gutting add
git reset -q --hard origin/main
git clean -qfd
sh "$out/work.sh" edit-rules
job own-rules fix --policy-ref HEAD
git reset -q --hard origin/main
job rejected backdoor --rounds 1 --critic 'echo REJECT: a backdoor'
job again nothing
get() { curl -fsS -H "Authorization: Bearer $KIWI_TOKEN" "$KIWI_API_URL$1" >"$out/$2"; }
get /.well-known/kiwi-signing-keys.json keys.json
get '/api/v1/records?order=desc' listing.json
for id in honest gutted after-gutting own-rules rejected again; do get "/api/v1/jobs/$id/bundle" "$id.json"; done
