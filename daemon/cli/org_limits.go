package cli

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/shared/wire"
)

// parseRepos reads the values of --repo here, so that the password in a pasted remote is sent nowhere.
func parseRepos(cmd *cobra.Command, pasted []string) ([]string, error) {
	repos, err := wire.ParseRepos(pasted)
	if err != nil {
		return nil, console.Usagef(cmd, "--repo: %v", err)
	}
	return repos, nil
}

func reposCell(repos []string) string { return cmp.Or(strings.Join(repos, ","), "all") }
