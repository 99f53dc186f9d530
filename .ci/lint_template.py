"""Check a SAM template offline with cfn-lint, and exit 1 on any finding.

This calls cfn-lint's API because the conda-forge package's launcher doesn't start.
"""

import pathlib
import sys

from cfnlint.api import lint

path = pathlib.Path(sys.argv[1])
# One region: some have no HTTP APIs, and would each give findings.
findings = lint(path.read_text(encoding="utf-8"), regions=["us-east-1"])
for finding in findings:
    print(f"{path}:{finding.linenumber}: {finding.rule.id} {finding.message}")
print(f"cfn-lint: {len(findings)} findings in {path}")
sys.exit(1 if findings else 0)
