package awsmodel_test

import (
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/functions/table/awsmodel"
	"github.com/countersign/countersign/functions/table/intercept"
	"github.com/countersign/countersign/functions/table/tabletest"
)

func modelled() (*awsmodel.Model, table.Table) {
	store := tabletest.NewMemory()
	model := awsmodel.New(store, awsmodel.Signature, 1)
	return model, intercept.Table(store, model.Hook)
}

func put(pk, sk string, bytes int) table.Write {
	return table.Write{Item: table.Item{Key: table.Key{PK: pk, SK: sk}, Data: make([]byte, bytes)}}
}

func TestANewTableTakes4000WritesASecondOverAllPartitions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const seconds = 10
		model, tbl := modelled()
		until := time.Now().Add(seconds * time.Second)
		var writers sync.WaitGroup
		for i := range 16 {
			writers.Go(func() {
				for time.Now().Before(until) {
					_ = tbl.Commit(t.Context(), put(fmt.Sprint(i), "-", 5000)) // some are throttled
				}
			})
		}
		writers.Wait()
		// One second's worth was saved up.
		if got := model.Usage(); got.WriteUnits < 4000*seconds || got.WriteUnits > 4010*(seconds+1) || got.Throttled == 0 {
			t.Errorf("in %d seconds: %+v", seconds, got)
		}
	})
}

func TestUnitsAreThoseOfThePriceList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		model, tbl := modelled()
		var got awsmodel.Usage
		ctx := awsmodel.Itemised(t.Context(), &got)
		a, b, c := put("p", "a", 2500), put("p", "b", 2500), put("p", "c", 10)
		err := tbl.Commit(ctx, a, b, c)
		if err == nil {
			_, err = tbl.Get(ctx, a.Key, b.Key, c.Key)
		}
		if err == nil {
			_, err = tbl.Range(ctx, table.Query{PK: "p", Limit: 10})
		}
		if want := (awsmodel.Usage{WriteUnits: 2 * (3 + 3 + 1), ReadUnits: 3 + 2}); err != nil || got != want || model.Usage() != want {
			t.Errorf("got %+v, in all %+v and %v, want %+v", got, model.Usage(), err, want)
		}
	})
}
