package pull

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// clockSkew is how far the forge's clock may be behind this server's.
const clockSkew = 24 * time.Hour

// write is one change to a forge.
type write struct {
	// action names it in the activity log. With id, it makes the receipt's key.
	action, id string
	subject    audit.Subject
	// send makes the change, with the marker at the start of any text.
	send func(ctx context.Context, marker string) (posted, error)
	// find looks for a change whose answer was lost, and returns nil if it did not happen.
	find func(ctx context.Context, marker string, since time.Time) (*posted, error)
}

// posted is what a write has made.
type posted struct {
	ID  int64  `json:"id,omitempty"`
	URL string `json:"url,omitempty"`
	// Digest is that of a comment's text.
	Digest string `json:"digest,omitempty"`
}

var errSettling = fault.New(fault.Unavailable, "the forge's answer was lost, so Belay waits to see whether the change was made")

// marker returns the hidden line by which Belay knows a text of its own. Nobody can make it before Belay has published it.
func (s *Service) marker(key string) string {
	return fmt.Sprintf("%s%.24s -->", forge.MarkerPrefix, s.Secrets.Digest([]byte("forge marker "+key)))
}

// once makes a write unless its receipt, or the forge, shows that it was made. The receipt is stored before the request is sent.
func (a account) once(ctx context.Context, w write) (posted, error) {
	s, key := a.service, a.key(w.action, w.id)
	receipt, err := s.Store.GetForgeWrite(ctx, a.forge.CompanyID, key)
	switch {
	case err != nil && !store.IsNoRows(err):
		return posted{}, err
	case receipt.Result != "":
		return jsonx.Decode[posted](receipt.Result)
	case receipt.SentAt != 0:
		// Judge the time before looking, since the change may be made just after the look.
		settled := time.Since(store.Time(receipt.SentAt)).Abs() >= s.Settle
		found, err := w.find(ctx, s.marker(key), store.Time(receipt.SentAt).Add(-clockSkew))
		switch {
		case err != nil:
			return posted{}, err
		case found != nil:
			return *found, a.storeResult(ctx, w, key, *found)
		case !settled:
			return posted{}, errSettling
		}
	}
	sending, cancel := context.WithTimeout(ctx, s.Settle)
	defer cancel()
	sentAt := max(store.Now(), receipt.SentAt+1)
	if err := a.moveReceipt(ctx, key, receipt.SentAt, sentAt); err != nil {
		return posted{}, err
	}
	result, err := w.send(sending, s.marker(key))
	switch {
	case err == nil:
		return result, a.storeResult(context.WithoutCancel(ctx), w, key, result)
	case forge.IsRefusal(err):
		_ = a.moveReceipt(ctx, key, sentAt, 0) // if this fails, the next try looks first
	}
	return posted{}, err
}

// moveReceipt changes when a write was sent, unless another server has touched it.
func (a account) moveReceipt(ctx context.Context, key string, from, to int64) error {
	return a.service.Store.Write(ctx, a.forge.CompanyID, func(ctx context.Context, tx *store.Tx) error {
		receipt, err := tx.GetForgeWrite(ctx, a.forge.CompanyID, key)
		if err != nil && !store.IsNoRows(err) {
			return err
		}
		if receipt.SentAt != from || receipt.Result != "" {
			return errSettling
		}
		return tx.SaveForgeWrite(ctx, db.SaveForgeWriteParams{CompanyID: a.forge.CompanyID, Key: key, SentAt: to})
	})
}

// written is the activity log's record of a write.
type written struct {
	Repository string `json:"repository"`
	As         string `json:"as"`
	URL        string `json:"url,omitempty"`
	Commit     string `json:"commit,omitempty"`
}

func (a account) storeResult(ctx context.Context, w write, key string, result posted) error {
	return a.service.Store.Write(ctx, a.forge.CompanyID, func(ctx context.Context, tx *store.Tx) error {
		receipt := db.SaveForgeWriteParams{CompanyID: a.forge.CompanyID, Key: key, SentAt: tx.Now, Result: jsonx.Encode(result)}
		if err := tx.SaveForgeWrite(ctx, receipt); err != nil {
			return err
		}
		details := written{Repository: a.repo.String(), As: a.login, URL: result.URL}
		return audit.RecordAction(ctx, tx, control.System, w.subject, "forge."+w.action, details)
	})
}

// comment adds a comment once.
func (a account) comment(ctx context.Context, subject audit.Subject, number int64, id, text string) (posted, error) {
	return a.once(ctx, write{
		action: "commented", id: id, subject: subject,
		send: func(ctx context.Context, marker string) (posted, error) {
			made, err := a.client.AddComment(ctx, a.repo, number, marker+"\n"+text)
			return posted{made.ID, made.URL, digestOf(text)}, err
		},
		find: func(ctx context.Context, marker string, since time.Time) (*posted, error) {
			comments, err := a.client.Comments(ctx, a.repo, number, since)
			for _, c := range comments {
				if rest, found := strings.CutPrefix(c.Body, marker); found {
					return &posted{c.ID, c.URL, digestOf(rest)}, nil
				}
			}
			return nil, err
		},
	})
}

// keptComment is a comment that is edited as things change.
type keptComment struct {
	posted
	Edits int `json:"edits,omitempty"`
}

// keepComment makes the link's one comment say text. One that a person has deleted stays deleted.
func (w *work) keepComment(ctx context.Context, text string) error {
	if w.Comment.ID == 0 {
		made, err := w.comment(ctx, w.subject(), w.Number, w.ID, text)
		if err == nil {
			err = w.record(ctx, func() { w.Comment.posted = made })
		}
		if err != nil {
			return err
		}
	}
	edited := posted{w.Comment.ID, w.Comment.URL, digestOf(text)}
	if w.Comment.Digest == edited.Digest {
		return nil
	}
	_, err := w.once(ctx, write{
		action: "comment_edited", id: fmt.Sprint(w.ID, " ", w.Comment.Edits, " ", edited.Digest), subject: w.subject(),
		send: func(ctx context.Context, marker string) (posted, error) {
			return edited, w.client.EditComment(ctx, w.repo, edited.ID, marker+"\n"+text)
		},
		find: func(ctx context.Context, marker string, since time.Time) (*posted, error) {
			comments, err := w.client.Comments(ctx, w.repo, w.Number, since)
			for _, c := range comments {
				if c.ID == edited.ID && strings.HasPrefix(c.Body, marker) {
					return &edited, nil
				}
			}
			return nil, err
		},
	})
	if err != nil && (!forge.Is(err, forge.NotFound) || w.repositoryIsGone(ctx)) {
		return err
	}
	return w.record(ctx, func() { w.Comment = keptComment{edited, w.Comment.Edits + 1} })
}
