package review

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/stringx"
)

// AnswerTool names the tool with which an agent answers a line comment.
const AnswerTool = "answer_line_comment"

// maxQuoteBytes is how much code a line comment keeps: the end of it, where the commented line is.
const maxQuoteBytes = 2 << 10

// AddLineComment stores a comment from a forge under the issue's next number, and returns it as the agent reads it.
func AddLineComment(ctx context.Context, tx *store.Tx, row db.LineComment) (string, error) {
	return addLineComment(ctx, tx, row, stringx.Storable(forgePlace(row)))
}

func addLineComment(ctx context.Context, tx *store.Tx, row db.LineComment, placeInWords string) (string, error) {
	last, err := tx.LastLineCommentNumber(ctx, row.IssueID)
	if err != nil {
		return "", err
	}
	row.ID, row.Number, row.CreatedAt = cmp.Or(row.ID, store.NewID()), last+1, tx.Now
	row.Path, row.Quote, row.Body = stringx.Storable(row.Path), stringx.Storable(clipQuote(row.Quote)), stringx.Storable(row.Body)
	text := fmt.Sprintf("Line comment %d, by %s, on %s:\n\n", row.Number, row.Author, placeInWords)
	if row.Quote != "" {
		text += stringx.Fence(row.Quote) + "\n\n"
	}
	return text + stringx.Fence(row.Body), tx.InsertLineComment(ctx, db.InsertLineCommentParams(row))
}

func clipQuote(quote string) string {
	if cut := len(quote) - maxQuoteBytes; cut > 0 {
		_, quote, _ = strings.Cut(quote[cut:], "\n")
	}
	return quote
}

// AnswerLineComment stores the agent's answer. It replaces an earlier one until that has been sent to a forge.
func AnswerLineComment(ctx context.Context, tx *store.Tx, issueID string, number int64, answer string) error {
	row, err := tx.GetLineComment(ctx, issueID, number)
	switch {
	case store.IsNoRows(err):
		return fault.New(fault.NotFound, "this task has no line comment %d; use a number from its comments", number)
	case err != nil:
		return err
	case row.LinkID != "" && !row.ReplyDue:
		return fault.New(fault.Conflict, "line comment %d has had its reply; say the rest in your summary", number)
	}
	return tx.AnswerLineComment(ctx, row.ID, answer)
}
