package console

import (
	"github.com/a-h/templ"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/route"
)

const (
	// A column opens on cardsInAColumn cards, and each "Show more" adds moreCards.
	cardsInAColumn = 15
	moreCards      = 50
)

type column struct {
	status enum.IssueStatus
	issues []issue.Issue
	total  int64
}

type boardData struct {
	columns []column
	// cancelled is a count, since those issues have no column.
	cancelled int64
}

func boardPage(v *visit) screen {
	totals := map[enum.IssueStatus]int64{}
	for _, counted := range get(v, route.CountIssues.Where(v.issueFilter()).At(v.company.ID)) {
		totals[counted.Status] = counted.Count
	}
	board := boardData{cancelled: totals[enum.IssueCancelled]}
	for _, status := range issueStatuses {
		if status != enum.IssueCancelled {
			board.columns = append(board.columns, column{status, v.cards(status), totals[status]})
		}
	}
	return screen{title: "Board", section: "issues", body: boardView(v, board)}
}

// cards reads a column. The query parameter that is named after its status says how many cards it shows.
func (v *visit) cards(status enum.IssueStatus) (cards []issue.Issue) {
	asked, _ := v.number(string(status))
	for wanted, cursor := max(int(asked), cardsInAColumn), ""; ; {
		page, next := readPage(v, v.issues(status), control.PageRequest{Limit: min(wanted-len(cards), control.MaxPageSize), Cursor: cursor})
		cards, cursor = append(cards, page...), next
		if next == "" || len(cards) >= wanted {
			return cards
		}
	}
}

// moveOf returns the attributes with which the script moves a card, or none if the person may not.
func (v *visit) moveOf(on issue.Issue) templ.Attributes {
	move := send(route.UpdateIssue.At(on.ID))
	if !v.allows(move) {
		return nil
	}
	return templ.Attributes{"data-move": move.url(), "data-version": route.Version{"status": v.versionOf(move.Target)["status"]}.String()}
}

func (c column) lastIdentifier() string {
	if len(c.issues) == 0 {
		return ""
	}
	return c.issues[len(c.issues)-1].Identifier
}
