package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/control/spend/shipped"
)

// sourceModel is a model as genai-prices has it.
type sourceModel struct {
	ID            string      `json:"id"`
	Match         sourceMatch `json:"match"`
	ContextWindow int64       `json:"context_window"`
	// Prices is one sourceRates, or a list of sourcePeriod.
	Prices json.RawMessage `json:"prices"`
}

// sourceMatch replaces the fields of a shipped.Match that need converting.
type sourceMatch struct {
	shipped.Match
	Regex string        `json:"regex"`
	Or    []sourceMatch `json:"or"`
	And   []sourceMatch `json:"and"`
}

type sourcePeriod struct {
	Constraint struct {
		Type      string `json:"type"`
		StartDate string `json:"start_date"`
	} `json:"constraint"`
	Prices sourceRates `json:"prices"`
}

// sourceRates leaves out the rates of what Belay does not count, such as audio and searches.
type sourceRates struct {
	Input      *sourceRate `json:"input_mtok"`
	CacheRead  *sourceRate `json:"cache_read_mtok"`
	CacheWrite *sourceRate `json:"cache_write_mtok"`
	Output     *sourceRate `json:"output_mtok"`
}

// sourceRate is in dollars for a million tokens.
type sourceRate struct {
	Base  float64 `json:"base"`
	Tiers []struct {
		Start int64   `json:"start"`
		Price float64 `json:"price"`
	} `json:"tiers"`
}

// UnmarshalJSON accepts a plain number too.
func (r *sourceRate) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		return json.Unmarshal(data, &r.Base)
	}
	type object sourceRate
	return json.Unmarshal(data, (*object)(r))
}

// microsAbove returns the rate of a call that has more than the given number of input tokens.
func (r *sourceRate) microsAbove(tokens int64) int64 {
	dollars, start := r.Base, int64(0)
	for _, tier := range r.Tiers {
		if tier.Start <= tokens && tier.Start >= start {
			dollars, start = tier.Price, tier.Start
		}
	}
	return int64(math.Round(dollars * 1e6))
}

// errNoTokenRates marks a model that an agent cannot run on, such as one for embeddings.
var errNoTokenRates = errors.New("it lacks a rate for input or output tokens")

// convertModels keeps the source's order, since the first match wins. It fails on a rule that it cannot express.
func convertModels(source []sourceModel, date string) (models []shipped.Model, err error) {
	for _, from := range source {
		model := shipped.Model{ID: from.ID}
		if model.Periods, err = convertPeriods(from.Prices, date); errors.Is(err, errNoTokenRates) {
			continue
		} else if err != nil {
			return nil, fmt.Errorf("the prices of %s: %w", from.ID, err)
		}
		if model.Match, err = convertMatch(from.Match); err != nil {
			return nil, fmt.Errorf("the names of %s: %w", from.ID, err)
		}
		// The source gives some models the window that they have without their long context, which says nothing of that tier.
		if tiers := model.Periods[0].Tiers; len(tiers) > 1 && from.ContextWindow > tiers[len(tiers)-1].Above {
			model.ContextWindow = from.ContextWindow
		}
		models = append(models, model)
	}
	return models, nil
}

// convertPeriods drops the periods that were over by the date, since usage is priced when it happens.
func convertPeriods(prices json.RawMessage, date string) (periods []shipped.Period, err error) {
	if !bytes.HasPrefix(prices, []byte("[")) {
		prices = fmt.Appendf(nil, `[{"prices": %s}]`, prices)
	}
	var source []sourcePeriod
	if err := json.Unmarshal(prices, &source); err != nil {
		return nil, err
	}
	for _, from := range source {
		if kind := from.Constraint.Type; kind != "" && kind != "start_date" {
			return nil, fmt.Errorf("the table cannot express the constraint %s", kind)
		}
		tiers, err := convertRates(from.Prices)
		if err != nil {
			return nil, err
		}
		if from.Constraint.StartDate <= date {
			periods = []shipped.Period{{Tiers: tiers}}
		} else {
			periods = append(periods, shipped.Period{From: from.Constraint.StartDate, Tiers: tiers})
		}
	}
	return periods, nil
}

// convertRates makes a tier for each size of input at which any rate changes. Cached tokens with no rate of their own cost as
// much as other input, as they do in the source.
func convertRates(r sourceRates) (tiers []shipped.Tier, err error) {
	if r.Input == nil || r.Output == nil {
		return nil, errNoTokenRates
	}
	if r.CacheRead == nil {
		r.CacheRead = r.Input
	}
	if r.CacheWrite == nil {
		r.CacheWrite = r.Input
	}
	starts := []int64{0}
	for _, tier := range slices.Concat(r.Input.Tiers, r.CacheRead.Tiers, r.CacheWrite.Tiers, r.Output.Tiers) {
		starts = append(starts, tier.Start)
	}
	slices.Sort(starts)
	for _, above := range slices.Compact(starts) {
		tiers = append(tiers, shipped.Tier{
			Above: above, Input: r.Input.microsAbove(above), CachedInput: r.CacheRead.microsAbove(above),
			CacheWrite: r.CacheWrite.microsAbove(above), Output: r.Output.microsAbove(above),
		})
	}
	return tiers, nil
}

// onlyLookahead matches a regular expression that is nothing but a negative lookahead at the start.
var onlyLookahead = regexp.MustCompile(`^\^\(\?!(.*)\)$`)

func convertMatch(from sourceMatch) (match shipped.Match, err error) {
	if inner := onlyLookahead.FindStringSubmatch(from.Regex); inner != nil {
		negated, err := convertMatch(sourceMatch{Regex: "^(?:" + inner[1] + ")"})
		return shipped.Match{Not: &negated}, err
	}
	switch {
	case from.Regex != "":
		match.Regex, err = regexp.Compile(from.Regex)
	case len(from.Or) > 0:
		match.Or, err = convertMatches(from.Or)
	case len(from.And) > 0:
		match.And, err = convertMatches(from.And)
	case from.Equals+from.StartsWith+from.EndsWith+from.Contains == "":
		err = errors.New("the table cannot express one of its rules")
	default:
		match.Equals, match.Contains = strings.ToLower(from.Equals), strings.ToLower(from.Contains)
		match.StartsWith, match.EndsWith = strings.ToLower(from.StartsWith), strings.ToLower(from.EndsWith)
	}
	return match, err
}

func convertMatches(source []sourceMatch) (matches []shipped.Match, err error) {
	matches = make([]shipped.Match, len(source))
	for i, from := range source {
		if matches[i], err = convertMatch(from); err != nil {
			return nil, err
		}
	}
	return matches, nil
}
