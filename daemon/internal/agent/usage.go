package agent

import (
	"slices"
	"strings"

	"github.com/countersign/countersign/shared/record"
)

// A figure past these is not believed. They are far below what a record can hold.
const (
	MaxTokens = 1_000_000_000_000
	MaxCost   = 1_000_000_000
)

// maxNames bounds the models or providers that one job lists.
const maxNames = 16

// Usage is what some work consumed. The zero Usage is unknown.
type Usage struct {
	Models, Providers Names
	// Input counts cached tokens too, and Output those spent on reasoning.
	Input, Output record.Count
	Cost          record.Fact[float64]
}

// None is the usage of no work, from which a total starts.
func None() Usage {
	return Usage{Input: record.Known[int64](0), Output: record.Known[int64](0), Cost: record.Known(0.0)}
}

// Plus returns the total. A figure that either part lacks is unknown.
func (u Usage) Plus(v Usage) Usage {
	return Usage{
		Models: u.Models.with(v.Models...), Providers: u.Providers.with(v.Providers...),
		Input: sum(MaxTokens, u.Input, v.Input), Output: sum(MaxTokens, u.Output, v.Output), Cost: sum(MaxCost, u.Cost, v.Cost),
	}
}

func (u Usage) hasTokens() bool { return u.Input.IsKnown() || u.Output.IsKnown() }

// since returns what a running total has gained. One that has fallen was started again, so all of it is new.
func (u Usage) since(before Usage) Usage {
	if u.Input.Or(MaxTokens) < before.Input.Or(0) || u.Output.Or(MaxTokens) < before.Output.Or(0) {
		return u
	}
	u.Input, u.Output, u.Cost = less(u.Input, before.Input), less(u.Output, before.Output), less(u.Cost, before.Cost)
	return u
}

func less[T int64 | float64](total, before record.Fact[T]) record.Fact[T] {
	if !total.IsKnown() || !before.IsKnown() || total.Or(0) < before.Or(0) {
		return record.Fact[T]{}
	}
	return record.Known(total.Or(0) - before.Or(0))
}

func sum[T int64 | float64](limit T, parts ...record.Fact[T]) record.Fact[T] {
	var total T
	for _, part := range parts {
		n, known := part.Get()
		total += n
		if !known || total > limit {
			return record.Fact[T]{}
		}
	}
	return record.Known(total)
}

// Names is a sorted set of models or providers.
type Names []string

func (n Names) with(more ...string) Names {
	all := slices.DeleteFunc(slices.Concat(n, more), func(name string) bool { return name == "" || len(name) > record.MaxName })
	slices.Sort(all)
	all = slices.Compact(all)
	return all[:min(len(all), maxNames)]
}

// Text lists the names, and is unknown when there are none.
func (n Names) Text() record.Text { return record.Known(strings.Join(n, ", ")) }
