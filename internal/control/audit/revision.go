package audit

import (
	"context"
	"strings"

	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/store/db"
)

// Revision returns a text that changes whenever the company's log grows, or any company's if companyID is empty. Background work
// compares it, so that an idle server reads no history.
func Revision(ctx context.Context, q *db.Queries, companyID string) (string, error) {
	heads, err := q.ListActivityHeads(ctx, companyID)
	if err != nil {
		return "", err
	}
	return manifest.Digest([]byte(strings.Join(heads, " "))), nil
}
