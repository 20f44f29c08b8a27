package proof

import (
	"context"

	"github.com/belay/belay/internal/store/db"
)

// rowsPerRead is small because a run's context can be large.
const rowsPerRead = 100

// eachRow calls visit for each of a company's rows whose key is greater than after, reading a page at a time. visit returns
// its row's key, which is the cursor for the next page.
func eachRow[K, R any](
	ctx context.Context, companyID string, after K, query func(context.Context, string, K, int64) ([]R, error), visit func(R) (K, error),
) error {
	for {
		rows, err := query(ctx, companyID, after, rowsPerRead)
		for i := 0; i < len(rows) && err == nil; i++ {
			after, err = visit(rows[i])
		}
		if err != nil || len(rows) < rowsPerRead {
			return err
		}
	}
}

// eachCompany calls visit for the company whose id is only, or for every company if only is empty.
func (s *Service) eachCompany(ctx context.Context, only string, visit func(db.Company) error) error {
	query := func(ctx context.Context, only, after string, limit int64) ([]db.Company, error) {
		return s.Store.ListCompanies(ctx, after, only, limit)
	}
	return eachRow(ctx, only, "", query, func(company db.Company) (string, error) { return company.ID, visit(company) })
}

// maxSeen limits the size of a seenSet, which is emptied when it is full. The only cost is that some things are checked and
// counted twice.
const maxSeen = 1 << 16

// seenSet holds what has been checked already. Most runs share their blobs, which would otherwise be hashed once per run.
type seenSet map[any]struct{}

// add adds a thing to the set, and reports whether it was not there before.
func (r seenSet) add(thing any) bool {
	if _, known := r[thing]; known {
		return false
	}
	if len(r) == maxSeen {
		clear(r)
	}
	r[thing] = struct{}{}
	return true
}
