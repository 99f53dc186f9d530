# The reader's repository, ~/shop: a Go module whose tests pass, cloned from GitHub.
git config --global user.name reader
git config --global user.email reader@example.com
git init -q -b main shop
cd shop
printf 'module example.com/shop\n\ngo 1.26\n' >go.mod
echo 'package shop' >shop.go
echo 'Never skip a test.' >AGENTS.md
git add .
git commit -q -m 'Open the shop'
git remote add origin https://github.com/acme/shop.git
git update-ref refs/remotes/origin/main HEAD
git symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/main
