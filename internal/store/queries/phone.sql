-- name: OptInWithPhone :exec
INSERT INTO connection_opt_ins (connection_id, user_id, sealed_phone) VALUES ($1, $2, $3)
ON CONFLICT (connection_id, user_id) DO UPDATE SET sealed_phone = excluded.sealed_phone;

-- name: GetOptIn :one
SELECT * FROM connection_opt_ins WHERE connection_id = $1 AND user_id = $2;

-- name: ListPhoneOptIns :many
SELECT sqlc.embed(c), o.sealed_phone FROM connection_opt_ins o JOIN connections c ON c.id = o.connection_id
WHERE c.company_id = $1 AND o.user_id = $2 AND o.sealed_phone IS NOT NULL ORDER BY c.id;

-- name: DeletePhoneOptIns :exec
DELETE FROM connection_opt_ins WHERE connection_id = $1 AND sealed_phone IS NOT NULL;

-- name: DeleteUserOptIns :exec
DELETE FROM connection_opt_ins WHERE user_id = $1;

-- name: ListPendingInteractionIDs :many
SELECT id FROM interactions WHERE issue_id = $1 AND status = 'pending' ORDER BY id DESC;

-- name: ListPendingApprovalIDs :many
SELECT id FROM approvals WHERE issue_id = $1 AND status = 'pending' ORDER BY id DESC;

-- name: InsertPhoneCall :exec
INSERT INTO phone_calls (id, company_id, connection_id, user_id, issue_id, subject_id, sid, retry_at, step, progress, expires_at, created_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12);

-- name: GetPhoneCall :one
SELECT * FROM phone_calls WHERE id = $1;

-- name: GetPhoneCallAbout :one
SELECT * FROM phone_calls WHERE subject_id = $1;

-- name: CountPhoneCalls :one
SELECT count(*) FROM phone_calls WHERE company_id = $1 AND user_id = $2 AND created_at > $3 AND retry_at = 0;

-- name: SetPhoneCallSid :exec
UPDATE phone_calls SET sid = $2 WHERE id = $1;

-- name: PostponePhoneCall :exec
UPDATE phone_calls SET retry_at = $2, expires_at = 0 WHERE id = $1;

-- name: AdvancePhoneCall :exec
UPDATE phone_calls SET step = step + 1, progress = $2, expires_at = $3 WHERE id = $1;

-- name: DeletePhoneCall :exec
DELETE FROM phone_calls WHERE id = $1;

-- name: ForgetExpiredPhoneProgress :exec
UPDATE phone_calls SET progress = '{}', expires_at = 0 WHERE company_id = $1 AND expires_at > 0 AND expires_at < $2;

-- name: AnyOpenPhoneCall :one
SELECT EXISTS (SELECT 1 FROM phone_calls WHERE expires_at > $1);
