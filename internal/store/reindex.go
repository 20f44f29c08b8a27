package store

import (
	"context"
	"database/sql"
	"errors"

	"github.com/pressly/goose/v3"
)

// stemmerVersion is the migration that makes the stored search terms again, with Snowball's stems.
const stemmerVersion = 27

func withReindex() goose.ProviderOption {
	return goose.WithGoMigrations(goose.NewGoMigration(stemmerVersion, &goose.GoFunc{RunTx: reindexIssues}, nil))
}

type indexedIssue struct{ id, terms string }

// reindexIssues has its own statements, since generated ones follow the latest schema.
func reindexIssues(ctx context.Context, tx *sql.Tx) error {
	for after := ""; ; {
		batch, err := termsAfter(ctx, tx, after)
		if err != nil || len(batch) == 0 {
			return err
		}
		for _, issue := range batch {
			const update = "UPDATE issue_terms SET terms = $1 WHERE issue_id = $2 AND terms <> $1"
			if _, err := tx.ExecContext(ctx, update, issue.terms, issue.id); err != nil {
				return err
			}
		}
		after = batch[len(batch)-1].id
	}
}

func termsAfter(ctx context.Context, tx *sql.Tx, after string) (batch []indexedIssue, err error) {
	rows, err := tx.QueryContext(ctx, "SELECT id, identifier, title, description FROM issues WHERE id > $1 ORDER BY id LIMIT 200", after)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for err == nil && rows.Next() {
		var id, identifier, title, description string
		err = rows.Scan(&id, &identifier, &title, &description)
		batch = append(batch, indexedIssue{id, issueTerms(identifier, title, description)})
	}
	return batch, errors.Join(err, rows.Err())
}
