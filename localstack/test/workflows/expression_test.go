package workflows

import (
	"fmt"
	"regexp"
	"strings"
)

// contexts are what a workflow's expressions can name, such as github and inputs.
type contexts map[string]any

var (
	placeholder = regexp.MustCompile(`\$\{\{(.*?)\}\}`)
	property    = regexp.MustCompile(`^[a-z]+(\.[\w-]+)+$`)
)

func (c contexts) expand(text string) string {
	return placeholder.ReplaceAllStringFunc(text, func(found string) string { return c.evaluate(found[3 : len(found)-2]) })
}

// holds decides an `if`. Unless that names a status function, an earlier failure skips the step.
func (c contexts) holds(condition string, failed bool) bool {
	if failed && !strings.Contains(condition, "cancelled()") {
		return false
	}
	return condition == "" || truthy(c.evaluate(placeholder.ReplaceAllString(condition, "$1")))
}

func truthy(value string) bool { return value != "" && value != "false" }

// evaluate knows the part of GitHub's language that our workflows use, and panics at the rest.
func (c contexts) evaluate(expression string) string {
	expression = strings.TrimSpace(expression)
	for _, operator := range []string{"||", "&&", "==", "!="} {
		before, after, found := strings.Cut(expression, operator)
		if !found {
			continue
		}
		left, right := c.evaluate(before), c.evaluate(after)
		switch {
		case operator == "==", operator == "!=":
			return fmt.Sprint(strings.EqualFold(left, right) == (operator == "=="))
		case truthy(left) == (operator == "||"):
			return left
		}
		return right
	}
	switch {
	case expression == "!cancelled()":
		return "true"
	case strings.HasPrefix(expression, "'"):
		return strings.Trim(expression, "'")
	case !property.MatchString(expression):
		panic("the runner doesn't know the expression " + expression)
	}
	var value any = map[string]any(c)
	for name := range strings.SplitSeq(expression, ".") {
		object, _ := value.(map[string]any)
		value = object[name]
	}
	if value == nil {
		return ""
	}
	return fmt.Sprint(value)
}
