-- name: InsertNotice :execrows
INSERT INTO notices (id, company_id, kind, subject_id, issue_id, approval_id, budget_id, title, detail, command, dismissed, created_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12) ON CONFLICT (subject_id, kind) DO NOTHING;

-- name: GetNotice :one
SELECT * FROM notices WHERE id = $1;

-- name: ListNotices :many
SELECT n.* FROM notices n
WHERE n.company_id = @company_id AND n.id > @after AND NOT n.dismissed AND (CAST(@kind AS TEXT) = '' OR n.kind = @kind)
  AND (CAST(@issue_id AS TEXT) = '' OR n.issue_id = @issue_id)
  -- The finished work of a reopened issue is hidden while a follow-up is under way, or another notice says what the issue waits for.
  AND NOT (n.kind = 'ready' AND EXISTS (SELECT 1 FROM issues o WHERE o.id = n.issue_id AND o.status <> 'done') AND (
      EXISTS (SELECT 1 FROM runs f WHERE f.issue_id = n.issue_id AND f.status IN ('queued', 'running'))
      OR EXISTS (
          SELECT 1 FROM wakes k JOIN agents ka ON ka.id = k.agent_id
          WHERE k.issue_id = n.issue_id AND ka.status = 'active' AND k.held_by IS NULL AND NOT k.held_by_allowance
      )
      OR EXISTS (
          SELECT 1 FROM notices m WHERE m.issue_id = n.issue_id AND NOT m.dismissed
            AND m.kind IN ('review', 'blocked', 'question', 'approval', 'undelivered_branch')
      )
  ))
  AND (CAST(@work AS TEXT) = '' OR (CAST(@work AS TEXT) = 'only') = (n.kind IN ('ready', 'review') AND EXISTS (
      SELECT 1 FROM issues w WHERE w.id = n.issue_id AND w.head_commit IS NOT NULL AND w.merged = ''
  )))
  AND (CAST(@reach AS TEXT) = '' OR CASE
      WHEN n.issue_id IS NOT NULL THEN EXISTS (
          SELECT 1 FROM issues i WHERE i.id = n.issue_id AND CAST(@reach AS TEXT) LIKE '%[' || COALESCE(i.project_id, '') || ']%'
      )
      WHEN n.approval_id IS NOT NULL THEN NOT EXISTS (
          SELECT 1 FROM approvals a JOIN run_projects p ON p.run_id = a.run_id
          WHERE a.id = n.approval_id AND NOT p.created AND CAST(@reach AS TEXT) NOT LIKE '%[' || p.project_id || ']%'
      )
      WHEN n.budget_id IS NOT NULL THEN EXISTS (
          SELECT 1 FROM budgets b WHERE b.id = n.budget_id AND (b.project_id IS NULL OR CAST(@reach AS TEXT) LIKE '%[' || b.project_id || ']%')
      )
      ELSE n.kind = 'quarantine'
  END)
ORDER BY n.id LIMIT CAST(@max AS BIGINT);

-- name: ListHostNoticeSubjects :many
SELECT subject_id FROM notices WHERE kind = 'host_refused' AND subject_id LIKE $1;

-- name: DismissNotice :exec
UPDATE notices SET dismissed = TRUE WHERE id = $1;

-- name: DeleteNotice :exec
DELETE FROM notices WHERE subject_id = $1 AND kind = $2;

-- name: DeleteIssueNotices :exec
DELETE FROM notices WHERE issue_id = $1 AND kind = $2;

-- name: SaveWebhook :exec
INSERT INTO webhooks (id, company_id, name, url, format, kinds, enabled, sealed_secret, created_at, updated_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
ON CONFLICT (id) DO UPDATE SET
    name = excluded.name, url = excluded.url, format = excluded.format, kinds = excluded.kinds, enabled = excluded.enabled,
    sealed_secret = excluded.sealed_secret, updated_at = excluded.updated_at;

-- name: GetWebhook :one
SELECT * FROM webhooks WHERE id = $1;

-- name: ListWebhooks :many
SELECT * FROM webhooks WHERE company_id = @company_id AND id > @after ORDER BY id LIMIT CAST(@max AS BIGINT);

-- name: ListEnabledWebhooks :many
SELECT id, kinds FROM webhooks WHERE company_id = $1 AND enabled;

-- name: DeleteWebhook :exec
DELETE FROM webhooks WHERE id = $1;

-- name: InsertWebhookDelivery :one
INSERT INTO webhook_deliveries (id, webhook_id, kind, notice, status, created_at, next_attempt_at)
VALUES (@id, @webhook_id, @kind, @notice, 'pending', @now, @now) RETURNING *;

-- name: GetWebhookDelivery :one
SELECT * FROM webhook_deliveries WHERE id = $1;

-- name: ListWebhookDeliveries :many
SELECT * FROM webhook_deliveries WHERE webhook_id = @webhook_id AND id < @before ORDER BY id DESC LIMIT CAST(@max AS BIGINT);

-- name: RecordWebhookAttempt :exec
UPDATE webhook_deliveries SET status = $2, attempts = $3, response_status = $4, error = $5, attempted_at = $6, next_attempt_at = $7
WHERE id = $1 AND status = 'pending';

-- name: PruneWebhookDeliveries :exec
DELETE FROM webhook_deliveries
WHERE webhook_deliveries.webhook_id = @webhook_id AND webhook_deliveries.status <> 'pending' AND webhook_deliveries.id NOT IN (
    SELECT d.id FROM webhook_deliveries d WHERE d.webhook_id = @webhook_id ORDER BY d.id DESC LIMIT CAST(@keep AS BIGINT)
);
