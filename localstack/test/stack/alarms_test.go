package stack_test

import (
	"fmt"
	"go/token"
	"go/types"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/functions/api"
	"github.com/countersign/countersign/localstack/internal/awstest"
	"github.com/countersign/countersign/shared/wire"
)

var comparison = regexp.MustCompile(`\$\.(\w+) (=|!=|>=) ("[^"]*"|\d+)`)

// matches evaluates the part of CloudWatch's JSON filter syntax that the template uses.
func (s *stack) matches(pattern string, line map[string]any) bool {
	expression := comparison.ReplaceAllStringFunc(strings.Trim(pattern, "{}"), func(text string) string {
		parts := comparison.FindStringSubmatch(text)
		got, want := fmt.Sprint(line[parts[1]]), strings.Trim(parts[3], `"`)
		if parts[2] == ">=" {
			return got + ">=" + want
		}
		prefix, wild := strings.CutSuffix(want, "*")
		return strconv.FormatBool((got == want || wild && strings.HasPrefix(got, prefix)) == (parts[2] == "="))
	})
	result, err := types.Eval(token.NewFileSet(), nil, token.NoPos, expression)
	must(s.T, err)
	return result.Value.String() == "true"
}

// metrics returns what the filters publish from logs, which are keyed by their group.
func (s *stack) metrics(logs map[string]string) map[string]float64 {
	published := map[string]float64{}
	for id, filter := range s.template.resources("AWS::Logs::MetricFilter") {
		metric := filter.at("MetricTransformations").list()[0]
		for text := range strings.Lines(logs[filter.at("LogGroupName").target()]) {
			var line map[string]any
			must(s.T, json.Unmarshal([]byte(text), &line))
			if !s.matches(filter.at("FilterPattern").Value, line) {
				continue
			}
			value, isNumber := 1.0, true
			if member, ok := strings.CutPrefix(metric.at("MetricValue").Value, "$."); ok {
				value, isNumber = line[member].(float64)
			}
			if !isNumber {
				s.Errorf("%s gets no value from %s", id, text)
			}
			published[metric.at("MetricNamespace").Value+" "+metric.at("MetricName").Value] += value
		}
	}
	return published
}

// fires checks which alarms those logs push over their thresholds.
func (s *stack) fires(what string, logs map[string]string, want ...string) {
	s.Helper()
	var got []string
	metrics := s.metrics(logs)
	for id, alarm := range s.template.resources("AWS::CloudWatch::Alarm") {
		threshold, err := strconv.ParseFloat(alarm.at("Threshold").Value, 64)
		must(s.T, err)
		if alarm.at("ComparisonOperator").Value == "GreaterThanThreshold" &&
			metrics[alarm.at("Namespace").Value+" "+alarm.at("MetricName").Value] > threshold {
			got = append(got, id)
		}
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		s.Errorf("%s fires %q, want %q; the logs are %q", what, got, want, logs)
	}
}

// gatewayLine is what the gateway would log of an answer.
func (s *stack) gatewayLine(route string, status int) string {
	format := s.template.at("Resources.HttpApi.Properties.AccessLogSettings.Format").Value
	return strings.NewReplacer("$context.routeKey", route, "$context.status", strconv.Itoa(status)).Replace(format) + "\n"
}

func TestEachAlarmHasItsMetricAndItsRemedy(t *testing.T) {
	doc := template(t)
	manual, err := os.ReadFile(root + "/docs/operator.md")
	must(t, err)
	var published, watched, documented []string
	for _, filter := range doc.resources("AWS::Logs::MetricFilter") {
		metric := filter.at("MetricTransformations").list()[0]
		published = append(published, metric.at("MetricNamespace").Value+" "+metric.at("MetricName").Value)
	}
	alarms := doc.resources("AWS::CloudWatch::Alarm")
	for _, alarm := range alarms {
		if namespace := alarm.at("Namespace").Value; !strings.HasPrefix(namespace, "AWS/") {
			watched = append(watched, namespace+" "+alarm.at("MetricName").Value)
		}
	}
	for _, row := range regexp.MustCompile("(?m)^\\| `(\\w+Alarm)` ").FindAllSubmatch(manual, -1) {
		documented = append(documented, string(row[1]))
	}
	sameSet(t, "metrics under alarm", watched, published)
	sameSet(t, "alarms in docs/operator.md", slices.Collect(maps.Keys(alarms)), documented)
}

func TestADeliveryThatFailsIsNamedAndCanBeRedelivered(t *testing.T) {
	const id = "72d3162e-cc78-11e3-81ab-4c9367dc0958"
	s := deploy(t)
	admin, apiFunction := s.createOrg(), s.start("ApiFunction")
	host := apiFunction.enrol(admin)
	apiFunction.body(attest, host.Token, host.sign("job"))
	event := delivery(s.webhookSecret(), wire.EventPullRequest, mergeOf("job"))
	event.Headers["x-github-delivery"] = id

	for _, service := range []string{"kms", "dynamodb"} {
		s.cloud.Intercept(func(c awstest.Call) awstest.Fault {
			if c.Service == service {
				return awstest.Denied
			}
			return awstest.None
		})
		cold := s.start("WebhookFunction")
		answer, _ := cold.invoke(event)
		cold.stop()
		logs := map[string]string{"WebhookLogs": cold.log.String(), "GatewayLogs": s.gatewayLine(api.WebhookRoutes()[0], answer.StatusCode)}
		s.fires("a cold start without "+service, logs, "ErrorsAlarm", "WebhookFailedAlarm")
		if !strings.Contains(logs["WebhookLogs"], `"org":"acme","delivery":"`+id+`"`) {
			t.Errorf("the log doesn't say what to redeliver: %s", logs["WebhookLogs"])
		}
	}

	s.cloud.Intercept(nil)
	_, err := s.start("WebhookFunction").invoke(event)
	must(t, err)
	_, err = s.start("SweepFunction").invoke(struct{}{})
	must(t, err)
	if bundle := apiFunction.body("GET /api/v1/jobs/job/bundle", admin, ""); !strings.Contains(bundle, "mrg_job_1_1") {
		t.Errorf("after the redelivery the bundle is %s", bundle)
	}
}

func TestAStrangerRaisesNoAlarm(t *testing.T) {
	s := deploy(t)
	webhook, gateway := s.start("WebhookFunction"), ""
	for _, want := range []int{503, 401} {
		answer, _ := webhook.invoke(delivery("a guess", wire.EventPullRequest, mergeOf("job")))
		if answer.StatusCode != want {
			t.Errorf("got %d, want %d", answer.StatusCode, want)
		}
		gateway += s.gatewayLine(api.WebhookRoutes()[0], answer.StatusCode)
		s.webhookSecret()
	}
	webhook.stop()
	s.fires("a stranger", map[string]string{"WebhookLogs": webhook.log.String(), "GatewayLogs": gateway})
}

func TestWhatTheGatewayRefusesRaisesAnAlarm(t *testing.T) {
	s, hook := deploy(t), api.WebhookRoutes()[0]
	for _, c := range []struct {
		route  string
		status int
		want   string
	}{
		{attest, 201, ""}, {attest, 429, "FloodAlarm"}, {attest, 500, "ServerErrorsAlarm"}, {attest, 503, "ServerErrorsAlarm"},
		{hook, 200, ""}, {hook, 429, "FloodAlarm WebhookFailedAlarm"}, {hook, 500, "ServerErrorsAlarm WebhookFailedAlarm"},
	} {
		s.fires(fmt.Sprint(c.route, " ", c.status), map[string]string{"GatewayLogs": s.gatewayLine(c.route, c.status)}, strings.Fields(c.want)...)
	}
}

func TestTheSweepsLogFeedsItsAlarms(t *testing.T) {
	s := deploy(t)
	s.orphan("ver_gone")
	sweep := s.start("SweepFunction")
	_, err := sweep.invoke(struct{}{})
	must(t, err)
	sweep.stop()
	logs := map[string]string{"SweepLogs": sweep.log.String()}
	s.fires("a record set aside", logs, "ErrorsAlarm", "SetAsideAlarm")
	metrics := s.metrics(logs)
	for _, name := range []string{"SweepRuns", "OldestPendingSeconds"} {
		if _, ok := metrics["Countersign/${AWS::StackName} "+name]; !ok {
			t.Errorf("%s gets no value from %q", name, logs)
		}
	}
	for id, properties := range s.template.resources(lambda) {
		s.fires("an error of "+id, map[string]string{properties.at("LoggingConfig.LogGroup").target(): `{"level":"ERROR"}`}, "ErrorsAlarm")
	}
}
