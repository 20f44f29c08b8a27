package run

import (
	"context"
	"encoding/json"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// InlineBytes is the size of the largest result that is returned inline and in full.
const InlineBytes = 24 << 10

// Receipt is the record of one mutation by a run.
type Receipt struct {
	CallID          string          `json:"callId"`
	Tool            string          `json:"tool" doc:"The tool, or rest for a request with the run's token"`
	APIOperationID  *string         `json:"apiOperationId"`
	ArgumentsDigest string          `json:"argumentsDigest"`
	Status          int64           `json:"status"`
	CreatedAt       time.Time       `json:"createdAt"`
	Result          json.RawMessage `json:"result,omitempty" doc:"Left out above 24 KiB"`
}

// Receipts returns a run's receipts, oldest first.
func (s *Service) Receipts(ctx context.Context, actor control.Actor, id string, p control.PageRequest) (control.Page[Receipt], error) {
	row, _, err := find(actor, id)(ctx, s.Store.Queries)
	if err != nil {
		return control.Page[Receipt]{}, err
	}
	query := func(ctx context.Context, runID, after string, limit int64) ([]db.ListRunReceiptsRow, error) {
		return s.Store.ListRunReceipts(ctx, &runID, after, limit)
	}
	return control.ListOf(ctx, row.ID, p, query, func(row db.ListRunReceiptsRow) (Receipt, string) {
		receipt := Receipt{
			CallID: row.Key, Tool: row.Name, APIOperationID: ptr.NonZero(row.Operation),
			ArgumentsDigest: row.Digest, Status: row.Status, CreatedAt: store.Time(row.CreatedAt),
		}
		if len(row.Response) <= InlineBytes {
			receipt.Result = row.Response
		}
		return receipt, row.ID
	})
}
