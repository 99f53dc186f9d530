package job

import (
	"cmp"
	"slices"
	"strings"
)

// withheld are our own credentials, which no process of a job gets.
var withheld = []string{"KIWI_TOKEN", "KIWI_INVITE", "KIWI_VER_SIGNING_KEY"}

func environment(spec Spec) []string {
	env := slices.DeleteFunc(slices.Clone(spec.Env), func(v string) bool {
		name, _, _ := strings.Cut(v, "=")
		return slices.Contains(withheld, name) || strings.HasPrefix(name, deliveryPrefix)
	})
	return append(env, "COUNTERSIGN_TASK="+spec.Intent.Task.Or(""), "COUNTERSIGN_JOB_ID="+spec.ID)
}

// deliveryPrefix marks the variables that only the delivery command gets, without it.
const deliveryPrefix = "COUNTERSIGN_DELIVER_"

func deliveryVariables(env []string) (own []string) {
	for _, v := range env {
		v, marked := strings.CutPrefix(v, deliveryPrefix)
		if name, _, _ := strings.Cut(v, "="); marked && name != "" && !slices.Contains(withheld, name) {
			own = append(own, v)
		}
	}
	return own
}

// Origin returns the source and submitter that a GitHub Actions run implies.
// Anywhere else they are empty: a login name doesn't say who asked for a job.
func Origin(getenv func(string) string) (source, submitter string) {
	if getenv("GITHUB_ACTIONS") != "true" {
		return "", ""
	}
	source = "github-actions"
	if repository, run := getenv("GITHUB_REPOSITORY"), getenv("GITHUB_RUN_ID"); repository != "" && run != "" {
		source = cmp.Or(getenv("GITHUB_SERVER_URL"), "https://github.com") + "/" + repository + "/actions/runs/" + run
	}
	// On a re-run, GITHUB_ACTOR still names whoever started the first attempt.
	if login := cmp.Or(getenv("GITHUB_TRIGGERING_ACTOR"), getenv("GITHUB_ACTOR")); login != "" {
		submitter = "gh:" + login
	}
	return source, submitter
}
