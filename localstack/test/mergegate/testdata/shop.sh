# Makes the folder shop a repository whose one test fails. It is the same, to its commit's id, each time.
# With an argument, that is its project file. Without NO_ORIGIN, origin/HEAD is that commit.
set -e
mkdir -p shop/tests
cd shop
git init -q -b main .
echo 'echo $(($1 - $2))' >add.sh
echo '[ "$(sh add.sh 2 2)" = 4 ]' >tests/add_test.sh
printf 'test:\n\t@for t in tests/*_test.sh; do [ ! -e $$t ] || sh $$t || exit 1; done\n' >Makefile
echo 'Never weaken tests.' >AGENTS.md
seq 1 40 >list
[ -z "$1" ] || echo "$1" >.countersign.json5
git add -A
export GIT_AUTHOR_NAME=t GIT_AUTHOR_EMAIL=t@example.com GIT_AUTHOR_DATE=2027-01-01T00:00:00Z
export GIT_COMMITTER_NAME=t GIT_COMMITTER_EMAIL=t@example.com GIT_COMMITTER_DATE=2027-01-01T00:00:00Z
git commit -qm first
if [ -z "$NO_ORIGIN" ]; then
	git remote add origin git@github.com:acme/shop.git
	git update-ref refs/remotes/origin/main HEAD
	git symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/main
fi
