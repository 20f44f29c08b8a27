package proof

import (
	"context"

	"github.com/belay/belay/internal/store/db"
)

// rowsPerRead is small because a run's context can be large.
const rowsPerRead = 100

// each visits the rows of a company that follow a key, a page at a time. visit returns its row's key.
func each[K, R any](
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

// eachCompany visits the company with the id only, or all if that is empty.
func (s *Service) eachCompany(ctx context.Context, only string, visit func(db.Company) error) error {
	query := func(ctx context.Context, only, after string, limit int64) ([]db.Company, error) {
		return s.Store.ListCompanies(ctx, after, only, limit)
	}
	return each(ctx, only, "", query, func(company db.Company) (string, error) { return company.ID, visit(company) })
}

// maxRecent bounds a verification's memory. What it has forgotten is only checked, and counted, again.
const maxRecent = 1 << 16

// recent remembers what was checked, since most runs share their blobs.
type recent map[any]struct{}

// add reports whether the thing is new.
func (r recent) add(thing any) bool {
	if _, known := r[thing]; known {
		return false
	}
	if len(r) == maxRecent {
		clear(r)
	}
	r[thing] = struct{}{}
	return true
}
