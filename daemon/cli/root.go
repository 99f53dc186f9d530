// Package cli is the countersign command line: flags, printing and exit codes.
package cli

import (
	"os"

	"github.com/countersign/countersign/daemon/cli/verifier"
)

const about = `Results go to stdout and progress to stderr. With --json, a result is one line of JSON.

Environment:
  KIWI_API_URL             the control plane: https, or http on loopback (default: where this host enrolled)
  KIWI_TOKEN               a read or admin token, for init, show, jobs, bundle, check, report, export and org
  KIWI_INVITE              an invite with which a new or expired host enrols itself
  KIWI_ORG                 the org of a GitHub Actions job, if no project file names it
  KOLO_HOME                the host's state and settings (default ~/.kolo)
  KOLO_INTEGRITY_KEY_FILE  the registry's key (default $KOLO_HOME/secrets/integrity.key)
  KOLO_INTEGRITY=warn      go on when the integrity check fails; for development only

Exit codes:
  0  success
  1  a check or the job failed, or a record was refused or is missing
  2  bad usage, input, settings or credentials, an unreachable server or an unwritable disk
  3  the integrity check failed: a policy file changed`

// Main runs the command in os.Args and returns its exit code.
func Main() int {
	a := newApp()
	if len(os.Args) > 2 && os.Args[1] == "hook" { // an agent waits for this before each tool, so it builds no other command
		return a.Run(about, hookCommand(a))
	}
	return a.Run(about,
		enrollCommand(a), initCommand(a), doctorCommand(a), runCommand(a), testCommand(a), attestCommand(a), syncCommand(a),
		showCommand(a), jobsCommand(a), exportCommand(a), bundleCommand(a), verifier.Command(a.Console, a.pins), checkCommand(a),
		reportCommand(a),
		integrityCommand(a), auditCommand(a), hookCommand(a), serveCommand(a), devicesCommand(a), approvalsCommand(a), orgCommand(a))
}
