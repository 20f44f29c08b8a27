package console

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/belay/belay/internal/control/budget"
	"github.com/belay/belay/internal/control/spend"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/route"
)

var (
	periods = []option{{"month", "Each month"}, {"week", "Each week"}, {"day", "Each day"}, {"total", "In total"}}
	spans   = []option{{"7", "Last 7 days"}, {"30", "Last 30 days"}, {"90", "Last 90 days"}}
)

func budgetListPage(v *visit) screen {
	return screen{title: "Budgets", section: "budgets", body: budgetListView(v, all(v, route.ListBudgets.At(v.company.ID)), v.spending())}
}

func priceListPage(v *visit) screen {
	inEffect := get(v, route.GetEffectivePrices.Where(spend.PriceFilter{Model: v.query("model")}).At())
	return screen{title: "Prices", section: "budgets", body: priceListView(v, all(v, route.ListPrices.At()), inEffect)}
}

// spending is the usage over recent days. Days are in UTC.
type spending struct {
	total spend.Totals
	// days has an entry for every day, including days with no runs.
	days             []spentDay
	byAgent, byModel []spend.Group
	// byIssue has only the costliest issues.
	byIssue []spend.Group
}

type spentDay struct {
	day time.Time
	spend.Totals
}

func (v *visit) spending() (s spending) {
	days, err := strconv.Atoi(v.query("days"))
	if err != nil || labelOf(spans, v.query("days"), "") == "" {
		days = 30
	}
	today := time.Now().UTC()
	first := today.AddDate(0, 0, 1-days)
	by := func(group string) spend.Report {
		filter := spend.Filter{From: first.Format(time.DateOnly), To: today.Format(time.DateOnly), GroupBy: []string{group}}
		return get(v, route.GetUsage.Where(filter).At(v.company.ID))
	}
	daily, onDay := by("day"), map[string]spend.Totals{}
	for _, group := range daily.Groups {
		onDay[ptr.Value(group.Day)] = group.Totals
	}
	for i := range days {
		day := first.AddDate(0, 0, i)
		s.days = append(s.days, spentDay{day, onDay[day.Format(time.DateOnly)]})
	}
	s.total, s.byAgent, s.byModel = daily.Total, by("agent").Groups, by("model").Groups
	s.byIssue = by("issue").Groups
	s.byIssue = s.byIssue[:min(len(s.byIssue), latestOnAPage)]
	return s
}

func microsOf(t spend.Totals) int64 { return *cmp.Or(t.CostMicros, new(int64)) }

// costOf formats a cost. If some tokens have no price, it says "Unpriced" or "At least".
func costOf(t spend.Totals) string {
	switch {
	case t.UnpricedTokens == 0:
		return spend.Dollars(microsOf(t))
	case t.CostMicros == nil:
		return "Unpriced"
	}
	return "At least " + spend.Dollars(*t.CostMicros)
}

// chart has a bar for each day. Positions and sizes are percentages of the chart.
type chart struct {
	title, total, peak string
	bars               []bar
}

type bar struct {
	label                      string
	x, width, height, unpriced float64
}

// chartOf builds a chart. measure returns a day's total, and the part of it that has no price.
func chartOf(title string, s spending, measure func(spend.Totals) (whole, unpriced int64), inWords func(spend.Totals) string) chart {
	c, most := chart{title: title, total: inWords(s.total)}, int64(0)
	for _, d := range s.days {
		if whole, _ := measure(d.Totals); whole > most {
			most, c.peak = whole, "Highest: "+inWords(d.Totals)+" on "+dayName(d.day)
		}
	}
	slot := 100 / float64(len(s.days))
	for i, d := range s.days {
		if whole, unpriced := measure(d.Totals); whole > 0 {
			height := max(1, 100*float64(whole)/float64(most))
			c.bars = append(c.bars, bar{
				dayName(d.day) + ": " + inWords(d.Totals), slot * (float64(i) + 0.15), slot * 0.7, height, height * float64(unpriced) / float64(whole),
			})
		}
	}
	return c
}

func (s spending) charts() []chart {
	return []chart{
		chartOf("Cost", s, func(t spend.Totals) (int64, int64) { return microsOf(t), 0 }, costOf),
		chartOf("Tokens", s, func(t spend.Totals) (int64, int64) {
			return t.Tokens, t.UnpricedTokens
		}, func(t spend.Totals) string { return count(t.Tokens) }),
	}
}

func dayName(day time.Time) string { return day.Format("2 Jan") }

// meter is a bar that shows how much of one limit of a budget or an allowance has been used.
type meter struct {
	label, tone string
	used        float64
}

// meterFor returns the meter of one limit, or none if there is no limit. unit is what it counts, or empty for dollars.
func meterFor(spent int64, limit *int64, unit string) []meter {
	if limit == nil {
		return nil
	}
	m := meter{label: count(spent) + " of " + plural(*limit, unit), tone: "bad", used: 100}
	if unit == "" {
		m.label = spend.Dollars(spent) + " of " + spend.Dollars(*limit)
	}
	if spent < *limit {
		m.used, m.tone = 100*float64(spent)/float64(*limit), "busy"
		if m.used >= 80 {
			m.tone = "wait"
		}
	}
	return []meter{m}
}

func metersOf(b budget.Budget) []meter {
	return slices.Concat(meterFor(microsOf(b.Spent), b.LimitCostMicros, ""),
		meterFor(b.Spent.Tokens, b.LimitTokens, "token"), meterFor(b.Spent.Runs, b.LimitRuns, "run"))
}

// allowanceMeters has a meter for unpriced tokens only if there are any.
func allowanceMeters(a budget.Allowance) []meter {
	shown := slices.Concat(meterFor(a.Spent.Runs, a.LimitRuns, "run"), meterFor(microsOf(a.Spent), a.LimitCostMicros, ""))
	if a.Spent.UnpricedTokens > 0 {
		shown = append(shown, meterFor(a.Spent.UnpricedTokens, a.LimitUnpricedTokens, "unpriced token")...)
	}
	return shown
}

// figure formats one figure of a company's allowance.
func figure(limit *int64, format func(int64) string) string {
	if limit == nil {
		return "No limit"
	}
	return format(*limit)
}

func (v *visit) scopeOf(b budget.Budget) string {
	if b.AgentID != nil {
		return v.agentName(*b.AgentID)
	}
	return cmp.Or(v.projectName(b.ProjectID), "The whole company")
}
