package forgetest

import (
	"database/sql"

	_ "modernc.org/sqlite" // the driver
)

const copyComment = `
WITH RECURSIVE numbers(n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM numbers WHERE n < ?1)
INSERT INTO comment (type, poster_id, issue_id, content, created_unix, updated_unix)
SELECT type, poster_id, issue_id, 'Comment ' || n, created_unix, updated_unix FROM comment, numbers WHERE id = ?2 AND n <= ?1 ORDER BY n`

// commentMany copies the first comment in Gitea's database, since a thousand through the API take about a minute.
func (g *giteaDriver) commentMany(issue *Issue, user *User, count int) {
	g.tb.Helper()
	first := g.comment(issue, user, "Comment 1")
	database, err := sql.Open("sqlite", "file:"+sharedGitea.database+"?_pragma=busy_timeout(60000)")
	g.check(err)
	defer database.Close()
	_, err = database.Exec(copyComment, count, first)
	g.check(err)
}
