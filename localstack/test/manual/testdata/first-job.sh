# Enrols the reader's host and runs job-1. The last line has what GitHub needs to report its merge.
. ~/plane/acme.env
countersign enroll "$(countersign org invite --mode byoc)"
countersign hook install claude
countersign run --job-id job-1 --task 'Fix the retry test' --guard 'go test ./...' \
	--deliver 'git commit -qam Fix && echo https://github.com/acme/shop/pull/1' -- claude
curl -fsS "$KIWI_API_URL/.well-known/kiwi-signing-keys.json" >keys.json
echo "$KIWI_API_URL $KIWI_TOKEN $(countersign org webhook-secret) $(git rev-parse HEAD)"
