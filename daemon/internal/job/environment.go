package job

import (
	"slices"
	"strings"
)

// withheld are our own credentials, which no process of a job gets.
var withheld = []string{
	"KIWI_TOKEN", "KIWI_INVITE", "KIWI_VER_SIGNING_KEY", "ACTIONS_ID_TOKEN_REQUEST_URL", "ACTIONS_ID_TOKEN_REQUEST_TOKEN",
}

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
