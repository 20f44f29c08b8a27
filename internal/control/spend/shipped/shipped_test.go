package shipped

import (
	"strings"
	"testing"
	"time"
)

func TestAModelIsFoundByEachOfItsNames(t *testing.T) {
	for name, want := range map[string]string{
		"gpt-5": "gpt-5", "gpt-5-codex": "gpt-5", "gpt-5-2025-08-07": "gpt-5", "gpt-5-20250807": "gpt-5", "openai/gpt-5": "gpt-5",
		"gpt-5-mini": "gpt-5-mini", "gpt-6-sol-2026-09-01": "gpt-6-sol", "claude-sonnet-4-5-20250929": "claude-sonnet-4-5",
		"models/gemini-2.5-pro": "gemini-2.5-pro", "gemini-2.5-pro-preview-06-05": "gemini-2.5-pro",
		"gemini-2.5-pro-preview-tts": "gemini-2.5-pro-tts", "gpt-5-of-my-own": "", "scripted": "", "": "", "models/": "",
	} {
		if model, found := Prices().Find(name); model.ID != want || found != (want != "") {
			t.Errorf("%q is %q, want %q", name, model.ID, want)
		}
	}
}

func TestAnAnnouncedPriceStartsOnItsUTCDay(t *testing.T) {
	model := Model{Periods: []Period{{Tiers: []Tier{{Input: 1}}}, {From: "2027-01-01", Tiers: []Tier{{Input: 2}}}}}
	for text, want := range map[string]int64{"2026-12-31T23:59:59Z": 1, "2027-01-01T00:30:00+01:00": 1, "2027-01-01T00:00:00Z": 2} {
		at, err := time.Parse(time.RFC3339, text)
		if got := model.TiersAt(at)[0].Input; err != nil || got != want {
			t.Errorf("at %s the rate is %d (%v), want %d", text, got, err, want)
		}
	}
}

func TestTheTableHasItsCreditAndEveryModelHasBaseRates(t *testing.T) {
	table := Prices()
	if _, err := time.Parse(time.DateOnly, table.Date); err != nil || !strings.Contains(table.Source, "genai-prices") ||
		!strings.Contains(table.License, "Copyright (c) Pydantic") {
		t.Errorf("the date is %q, the source %q and the licence %q", table.Date, table.Source, table.License)
	}
	for _, model := range table.Models {
		if base := model.TiersAt(time.Time{})[0]; base.Above != 0 || base.Input <= 0 || base.Output <= 0 || model.Periods[0].From != "" {
			t.Errorf("%s begins with %+v", model.ID, model.Periods[0])
		}
	}
}
