package dynamo

import (
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"

	"github.com/countersign/countersign/functions/table"
)

// refusals has the error codes and cancellation reasons after which a request
// is known to have written nothing. A missing table or permission is not here:
// the operator can mend those, so they must not condemn the writes.
var refusals = map[string]error{
	"ConditionalCheckFailedException": table.ErrCondition,
	"ConditionalCheckFailed":          table.ErrCondition,

	"TransactionConflictException":           table.ErrBusy,
	"TransactionConflict":                    table.ErrBusy,
	"ProvisionedThroughputExceededException": table.ErrBusy,
	"ProvisionedThroughputExceeded":          table.ErrBusy,
	"ThrottlingException":                    table.ErrBusy,
	"ThrottlingError":                        table.ErrBusy,
	"RequestLimitExceeded":                   table.ErrBusy,

	"ValidationException":                      table.ErrInvalid,
	"ValidationError":                          table.ErrInvalid,
	"ItemCollectionSizeLimitExceededException": table.ErrInvalid,
	"ItemCollectionSizeLimitExceeded":          table.ErrInvalid,
}

// refusal returns the table's error for one request's failure, or nil if it has none.
func refusal(err error) error {
	if cancelled, ok := errors.AsType[*types.TransactionCanceledException](err); ok {
		given := map[error]bool{}
		for _, reason := range cancelled.CancellationReasons {
			given[refusals[aws.ToString(reason.Code)]] = true
		}
		// Sending again can't mend a failed condition, and rebuilding can't mend an invalid write.
		for _, kind := range []error{table.ErrInvalid, table.ErrCondition, table.ErrBusy} {
			if given[kind] {
				return kind
			}
		}
		return nil
	}
	if failure, ok := errors.AsType[smithy.APIError](err); ok {
		return refusals[failure.ErrorCode()]
	}
	return nil
}

// attempts watches the SDK's tries at one call. Its last error speaks only of
// the last try: a put may fail its condition because the first try landed.
type attempts struct{ inDoubt bool }

func (a *attempts) watch(o *dynamodb.Options) {
	o.APIOptions = append(o.APIOptions, func(stack *middleware.Stack) error {
		return stack.Finalize.Insert(middleware.FinalizeMiddlewareFunc("WatchAttempts", a.note), "Retry", middleware.After)
	})
}

func (a *attempts) note(
	ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler,
) (middleware.FinalizeOutput, middleware.Metadata, error) {
	out, metadata, err := next.HandleFinalize(ctx, in)
	if err != nil && refusal(err) == nil {
		a.inDoubt = true
	}
	return out, metadata, err
}
