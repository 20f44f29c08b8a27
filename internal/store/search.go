package store

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"strings"

	"github.com/pressly/goose/v3"
)

// searchIndexVersion is the version of the only migration that differs between SQLite and PostgreSQL.
const searchIndexVersion = 4

func withSearchIndex(statements string) goose.ProviderOption {
	return goose.WithGoMigrations(goose.NewGoMigration(searchIndexVersion, &goose.GoFunc{RunTx: func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, statements)
		return err
	}}, nil))
}

// sqliteSearchIndex creates the FTS5 index of issues. A row's id has the company's ordinal in its high 32 bits and the
// issue's number in the low 32 bits. A company's matches therefore come out in order, and a query can stop once it has
// enough results. FTS5 skips ahead by whole index pages, so the small page size lets a search for a rare word and a common
// word skip most matches of the common word.
const sqliteSearchIndex = `
CREATE VIRTUAL TABLE issue_search USING fts5 (terms, content = '', contentless_delete = 1, detail = none, tokenize = 'ascii');
INSERT INTO issue_search (issue_search, rank) VALUES ('pgsz', 256);
CREATE TABLE issue_search_ranges (ordinal INTEGER PRIMARY KEY, company_id TEXT NOT NULL UNIQUE);

CREATE TRIGGER issue_search_insert AFTER INSERT ON issue_terms BEGIN
    INSERT INTO issue_search_ranges (company_id)
    SELECT new.company_id WHERE NOT EXISTS (SELECT 1 FROM issue_search_ranges WHERE company_id = new.company_id);
    INSERT INTO issue_search (rowid, terms)
    SELECT (ordinal << 32) + new.number, new.terms FROM issue_search_ranges WHERE company_id = new.company_id;
END;
CREATE TRIGGER issue_search_update AFTER UPDATE ON issue_terms BEGIN
    UPDATE issue_search SET terms = new.terms
    WHERE rowid = (SELECT (ordinal << 32) + new.number FROM issue_search_ranges WHERE company_id = new.company_id);
END;
CREATE TRIGGER issue_search_delete AFTER DELETE ON issue_terms BEGIN
    DELETE FROM issue_search
    WHERE rowid = (SELECT (ordinal << 32) + old.number FROM issue_search_ranges WHERE company_id = old.company_id);
END;`

func (*sqliteEngine) searchIssues(terms []string, companyID string, before int64, arg func(any) string) issueSource {
	company := arg(companyID)
	start := "(SELECT ordinal << 32 FROM issue_search_ranges WHERE company_id = " + company + ")"
	return issueSource{
		from: "issue_search s CROSS JOIN issues i ON i.company_id = " + company + " AND i.number = s.rowid & 0xFFFFFFFF",
		// Terms hold only letters and digits, so the quotes cannot be closed early.
		where: fmt.Sprintf("issue_search MATCH %s AND s.rowid > %s AND s.rowid < %[2]s + %s",
			arg(`"`+strings.Join(terms, `" "`)+`"`), start, arg(min(before, math.MaxUint32))),
		order: "s.rowid",
	}
}

const postgresSearchIndex = `
ALTER TABLE issue_terms ADD COLUMN term_list TEXT[] GENERATED ALWAYS AS (string_to_array(terms, ' ')) STORED;
CREATE INDEX issue_terms_by_term ON issue_terms USING gin (term_list);
CREATE INDEX issue_terms_by_number ON issue_terms (company_id, number);`

func (*postgresEngine) searchIssues(terms []string, companyID string, before int64, arg func(any) string) issueSource {
	return issueSource{
		from: "issue_terms s JOIN issues i ON i.id = s.issue_id",
		// Inline the terms in the SQL, which is safe since they contain only letters and digits. The best query plan depends
		// on how common the terms are, and with a bound parameter PostgreSQL would soon reuse one generic plan for every
		// search.
		where: fmt.Sprintf(`s.company_id = %s AND s.number < %s AND s.term_list @> '{"%s"}'`,
			arg(companyID), arg(before), strings.Join(terms, `","`)),
		order: "s.number",
	}
}
