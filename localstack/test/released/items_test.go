package released

import (
	"strconv"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/localstack/internal/awstest"
)

// An item is DynamoDB JSON. It goes through the SDK alone, so that a change to our own adapter can't change it.
type item map[string]attribute

type attribute struct {
	S *string `json:",omitzero"`
	N *string `json:",omitzero"`
	B []byte  `json:",omitzero"`
}

type scan struct{ Items []item }

func dumpItems(t *testing.T, aws *awstest.AWS, path string) {
	var all scan
	pages := dynamodb.NewScanPaginator(aws.DynamoDB(), &dynamodb.ScanInput{TableName: &aws.TableName})
	for pages.HasMorePages() {
		page, err := pages.NextPage(t.Context())
		check(t, err)
		for _, stored := range page.Items {
			saved := item{}
			for name, value := range stored {
				switch value := value.(type) {
				case *types.AttributeValueMemberS:
					saved[name] = attribute{S: &value.Value}
				case *types.AttributeValueMemberN:
					saved[name] = attribute{N: &value.Value}
				case *types.AttributeValueMemberB:
					saved[name] = attribute{B: value.Value}
				default:
					t.Fatalf("can't save %s, a %T", name, value)
				}
			}
			all.Items = append(all.Items, saved)
		}
	}
	text, err := json.Marshal(all, json.Deterministic(true))
	check(t, err)
	writeGzip(t, path, text)
}

func readItems(t *testing.T, path string) []item {
	return decode[scan](t, string(readGzip(t, path))).Items
}

// loadItems puts items in the table, their expiry moved on by age.
func loadItems(t *testing.T, aws *awstest.AWS, items []item, age time.Duration) {
	client := aws.DynamoDB()
	for _, saved := range items {
		stored := map[string]types.AttributeValue{}
		for name, value := range saved {
			switch {
			case name == "expires":
				seconds, err := strconv.ParseInt(*value.N, 10, 64)
				check(t, err)
				stored[name] = &types.AttributeValueMemberN{Value: strconv.FormatInt(seconds+int64(age.Seconds()), 10)}
			case value.S != nil:
				stored[name] = &types.AttributeValueMemberS{Value: *value.S}
			case value.N != nil:
				stored[name] = &types.AttributeValueMemberN{Value: *value.N}
			default:
				stored[name] = &types.AttributeValueMemberB{Value: value.B}
			}
		}
		_, err := client.PutItem(t.Context(), &dynamodb.PutItemInput{TableName: &aws.TableName, Item: stored})
		check(t, err)
	}
}
