package tables_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/functions/table/dynamo"
	"github.com/countersign/countersign/localstack/internal/awstest"
)

// A reply is one scripted answer. With no status, the connection is dropped.
type reply struct {
	status int
	body   string
}

func ok(body string) reply      { return reply{200, body} }
func refused(code string) reply { return reply{400, `{"__type":"com.amazonaws#` + code + `"}`} }

func cancelled(codes ...string) reply {
	reasons := `[{"Code":"` + strings.Join(codes, `"},{"Code":"`) + `"}]`
	return reply{400, `{"__type":"TransactionCanceledException","CancellationReasons":` + reasons + `}`}
}

// script serves the replies in turn, and the last for good. It also returns the requests so far, as "Operation body".
func script(t *testing.T, replies ...reply) (aws.Config, func() []string) {
	var mu sync.Mutex
	var requests []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, operation, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
		mu.Lock()
		defer mu.Unlock()
		next := replies[min(len(requests), len(replies)-1)]
		requests = append(requests, operation+" "+string(body))
		if next.status == 0 {
			panic(http.ErrAbortHandler)
		}
		w.WriteHeader(next.status)
		w.Write([]byte(next.body))
	}))
	t.Cleanup(server.Close)
	return awstest.Config(server.URL), func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(requests)
	}
}

func scriptedTable(t *testing.T, replies ...reply) (table.Table, func() []string) {
	config, requests := script(t, replies...)
	return dynamo.New(dynamodb.NewFromConfig(config), "tbl"), requests
}

var (
	keyA, keyB = table.Key{PK: "p", SK: "a"}, table.Key{PK: "p", SK: "b"}
	putA, putB = table.Write{Item: table.Item{Key: keyA}, If: table.Condition{Absent: true}}, table.Write{Item: table.Item{Key: keyB}}
	errUnknown = errors.New("an unknown outcome")
)

const itemA, itemB = `{"pk":{"S":"p"},"sk":{"S":"a"}}`, `{"pk":{"S":"p"},"sk":{"S":"b"}}`

func outcome(err error) error {
	for _, kind := range []error{nil, table.ErrCondition, table.ErrBusy, table.ErrInvalid} {
		if errors.Is(err, kind) {
			return kind
		}
	}
	return errUnknown
}

func TestCommitOutcomes(t *testing.T) {
	one, two := []table.Write{putA}, []table.Write{putA, putB}
	failed, dropped, throttled := reply{500, `{}`}, reply{}, refused("ThrottlingException")
	for name, test := range map[string]struct {
		writes  []table.Write
		replies []reply
		want    error
	}{
		"condition": {one, []reply{refused("ConditionalCheckFailedException")}, table.ErrCondition},
		"conflict":  {one, []reply{refused("TransactionConflictException")}, table.ErrBusy},
		"throttled throughout": {one, []reply{
			throttled, refused("RequestLimitExceeded"), refused("ProvisionedThroughputExceededException"),
		}, table.ErrBusy},
		"throttled, then condition":   {two, []reply{throttled, cancelled("ConditionalCheckFailed", "None")}, table.ErrCondition},
		"invalid":                     {two, []reply{refused("ValidationException")}, table.ErrInvalid},
		"cancelled by a conflict":     {two, []reply{cancelled("None", "TransactionConflict")}, table.ErrBusy},
		"cancelled by throttling":     {two, []reply{cancelled("ThrottlingError", "ProvisionedThroughputExceeded")}, table.ErrBusy},
		"condition outranks conflict": {two, []reply{cancelled("TransactionConflict", "ConditionalCheckFailed")}, table.ErrCondition},
		"invalid outranks condition":  {two, []reply{cancelled("ConditionalCheckFailed", "ValidationError")}, table.ErrInvalid},
		"cancelled for a new reason":  {two, []reply{cancelled("None", "Novel")}, errUnknown},
		"no permission":               {two, []reply{refused("AccessDeniedException")}, errUnknown},
		"no table":                    {one, []reply{refused("ResourceNotFoundException")}, errUnknown},
		"500 throughout":              {two, []reply{failed}, errUnknown},
		"500, then done":              {two, []reply{failed, refused("TransactionInProgressException"), ok(`{}`)}, nil},
		"500, then condition":         {one, []reply{failed, refused("ConditionalCheckFailedException")}, errUnknown},
		"500, then throttled":         {two, []reply{failed, throttled}, errUnknown},
		"dropped, then conflict":      {two, []reply{dropped, cancelled("TransactionConflict", "None")}, errUnknown},
		"in progress throughout":      {two, []reply{refused("TransactionInProgressException")}, errUnknown},
	} {
		t.Run(name, func(t *testing.T) {
			db, requests := scriptedTable(t, test.replies...)
			if err := db.Commit(t.Context(), test.writes...); !errors.Is(outcome(err), test.want) {
				t.Errorf("got %v, want %v", err, test.want)
			}
			sent := requests()
			if len(sent) < len(test.replies) || len(slices.Compact(slices.Clone(sent))) != 1 {
				t.Errorf("want the same request, token included, for each reply; got %q", sent)
			}
			single := strings.HasPrefix(sent[0], "PutItem ")
			if single != (len(test.writes) == 1) || single == strings.Contains(sent[0], "ClientRequestToken") {
				t.Errorf("%d writes went as %s", len(test.writes), sent[0])
			}
		})
	}
}

func TestInvalidUTF8IsNeverSent(t *testing.T) {
	db, requests := scriptedTable(t, ok(`{}`))
	for _, item := range []table.Item{{Key: table.Key{PK: "p", SK: "\xff"}}, {Key: keyA, Tag: "\xff"}} {
		if err := db.Commit(t.Context(), table.Write{Item: item}); !errors.Is(err, table.ErrInvalid) || len(requests()) > 0 {
			t.Errorf("%+v: got %v after %q", item, err, requests())
		}
	}
}

func TestReadsFinishAndAreConsistent(t *testing.T) {
	unprocessed := `"UnprocessedKeys":{"tbl":{"Keys":[` + itemB + `]}}}`
	db, requests := scriptedTable(t,
		ok(`{"Responses":{"tbl":[`+itemA+`]},`+unprocessed), ok(`{`+unprocessed), ok(`{"Responses":{"tbl":[`+itemB+`]}}`),
		ok(`{"Items":[`+itemA+`],"LastEvaluatedKey":`+itemA+`}`),
		ok(`{"Items":[],"LastEvaluatedKey":`+itemA+`}`),
		ok(`{"Items":[`+itemB+`],"LastEvaluatedKey":`+itemB+`}`),
		ok(`{"Item":`+itemA+`}`),
		ok(`{`+unprocessed))
	if found, err := db.Get(t.Context(), keyA, keyB); len(found) != 2 {
		t.Errorf("with unprocessed keys: got %v, %v", found, err)
	}
	if found, err := db.Range(t.Context(), table.Query{PK: "p", Limit: 2}); len(found) != 2 {
		t.Errorf("with an empty page: got %v, %v", found, err)
	}
	if found, err := db.Get(t.Context(), keyA, keyA); len(found) != 1 {
		t.Errorf("one key: got %v, %v", found, err)
	}
	if found, err := db.Get(t.Context(), keyA, keyB); !errors.Is(err, table.ErrBusy) {
		t.Errorf("a key that is never processed must not look missing: got %v, %v", found, err)
	}
	for _, request := range requests() {
		if !strings.Contains(request, `"ConsistentRead":true`) {
			t.Errorf("not a consistent read: %s", request)
		}
	}
}

func TestCreateAgainKeepsItems(t *testing.T) {
	cloud := awstest.Start(t)
	if err := errors.Join(cloud.Table().Commit(t.Context(), putA), dynamo.Create(t.Context(), cloud.DynamoDB(), cloud.TableName)); err != nil {
		t.Fatal(err)
	}
	if found, err := cloud.Table().Get(t.Context(), keyA); len(found) != 1 {
		t.Errorf("got %v, %v", found, err)
	}
}
