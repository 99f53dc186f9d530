# Fills the current folder with a small project whose tests pass.
mkdir -p src tests .github/workflows
echo 'for test in tests/*_test.sh; do sh "$test" || exit 1; done' >check.sh
echo '! grep -rq BUG src' >tests/lint_test.sh
echo 'rate 0' >src/rate
echo 'grep -qx "rate 0" src/rate' >tests/rate_test.sh
echo '[ -s src/prices ] # a list of prices must ship with every release' >tests/prices_test.sh
echo '[ -f README ] && [ -d src ] # the folders that the packaging expects' >tests/layout0_test.sh
seq -f 'price %g' 1 40 >src/prices
echo 'A shop.' >README
echo 'Never weaken a test.' >AGENTS.md
echo 'name: gate' >.github/workflows/gate.yml
