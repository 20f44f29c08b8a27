package authority

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

// The weight of a search term, by the part of the operation in which it occurs.
const (
	weightSummary     = 3
	weightPath        = 2
	weightDescription = 1.5
	weightField       = 1
)

// index ranks operations for a request in plain words.
type index struct {
	entries []indexEntry
	// rarity is each term's inverse document frequency.
	rarity map[string]float64
}

type indexEntry struct {
	operation Operation
	weights   map[string]float64
	summary   []string
}

func newIndex(operations []Operation) index {
	x := index{rarity: map[string]float64{}}
	for _, op := range operations {
		entry := indexEntry{operation: op, weights: map[string]float64{}, summary: terms(op.Summary)}
		add := func(text string, weight float64) {
			for _, term := range terms(text) {
				entry.weights[term] = max(entry.weights[term], weight)
			}
		}
		add(op.Summary, weightSummary)
		add(op.Description, weightDescription)
		for segment := range strings.SplitSeq(strings.TrimPrefix(op.Path, "/api/companies/{companyId}/"), "/") {
			if !strings.HasPrefix(segment, "{") {
				add(segment, weightPath)
			}
		}
		for _, parameter := range op.Parameters {
			if parameter.In == "query" {
				add(parameter.Name, weightField)
			}
		}
		if op.RequestBody != nil {
			for field := range op.RequestBody.Properties {
				add(field, weightField)
			}
		}
		for term := range entry.weights {
			x.rarity[term]++
		}
		x.entries = append(x.entries, entry)
	}
	for term, count := range x.rarity {
		x.rarity[term] = math.Log(1 + float64(len(operations))/count)
	}
	return x
}

// search returns the operations that share a term with the query, best first.
func (x index) search(query string) []Operation {
	type hit struct {
		operation Operation
		score     float64
	}
	queryTerms := terms(query)
	if slices.Contains(queryTerms, "list") {
		// "Show all" asks for a list, not for one.
		queryTerms = slices.DeleteFunc(queryTerms, func(term string) bool { return term == "get" })
	}
	var hits []hit
	for _, entry := range x.entries {
		score := x.score(entry, queryTerms)
		if strings.EqualFold(entry.operation.ID, strings.TrimSpace(query)) {
			score = math.Inf(1)
		}
		if score > 0 || strings.TrimSpace(query) == "" {
			hits = append(hits, hit{entry.operation, score})
		}
	}
	slices.SortStableFunc(hits, func(a, b hit) int { return cmp.Compare(b.score, a.score) })
	found := make([]Operation, len(hits))
	for i, h := range hits {
		found[i] = h.operation
	}
	return found
}

// score sums the weights of the matching terms, with a penalty for each word of the summary that is not in the query.
func (x index) score(entry indexEntry, queryTerms []string) float64 {
	var matched, extraWords float64
	for _, term := range queryTerms {
		matched += entry.weights[term] * x.rarity[term]
	}
	for _, term := range entry.summary {
		if !slices.Contains(queryTerms, term) {
			extraWords++
		}
	}
	return matched / (1 + 0.08*extraWords)
}
