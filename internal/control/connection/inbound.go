package connection

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/signature"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/stringx"
)

// InboundResult is the response to an inbound request. It reveals nothing but the new issue.
type InboundResult struct {
	IssueID    string `json:"issueId"`
	Identifier string `json:"identifier"`
}

// Inbound creates an issue from a request that is signed with the connection's secret. A repeat of the same request is refused.
func (s *Service) Inbound(ctx context.Context, id string, signed signature.Headers, body []byte) (InboundResult, error) {
	row, err := s.Store.GetConnection(ctx, control.CleanID(id))
	if err != nil && !store.IsNoRows(err) {
		return InboundResult{}, err
	}
	key, _ := s.Secrets.Open(row.ID, row.SealedInboundKey)
	mac, err := signed.Verify(key, body, time.Now())
	if err != nil {
		return InboundResult{}, err
	}
	sender := control.System
	sender.Idempotency = &control.IdempotencyKey{
		Scope: "inbound:" + row.ID, Key: manifest.Digest(mac), Name: "inbound", Status: http.StatusCreated,
	}
	result, err := control.Change(ctx, s.Store, sender, findConnection(sender, row.ID),
		func(ctx context.Context, tx *store.Tx, row db.Connection) (InboundResult, error) {
			config, err := s.configOf(row.ID, row.Config)
			if err != nil || !config.usable() {
				return InboundResult{}, cmp.Or(err, error(fault.New(fault.Conflict, "the connection is not active and enabled")))
			}
			made, err := issue.Insert(ctx, tx, control.System, row.CompanyID, inboundDraft(ctx, tx, row, config, body))
			if err == nil {
				err = tx.SetIssueOrigin(ctx, made.ID, &row.ID)
			}
			return InboundResult{made.ID, made.Identifier}, err
		})
	if _, replayed := errors.AsType[*control.StoredAnswer](err); replayed {
		err = signature.ErrDelivered
	}
	return result, err
}

// inboundDraft builds the issue for an inbound request. It leaves out an agent or a project that has been deleted, so that
// the request is not lost.
func inboundDraft(ctx context.Context, tx *store.Tx, row db.Connection, config Config, body []byte) issue.Draft {
	var sent struct {
		Title string `json:"title"`
	}
	_ = json.Unmarshal(body, &sent) // a body that is not JSON has no title
	title := stringx.Clip(strings.Join(strings.Fields(stringx.Storable(sent.Title)), " "), 400)
	if _, err := control.Name("title", title); err != nil {
		title = "A request from " + row.Name
	}
	draft := issue.Draft{Title: title}
	draft.Description = new(signature.FencedBody(body))
	if agent, err := tx.GetAgent(ctx, ptr.Value(config.InboundAgentID)); err == nil && agent.Status != enum.AgentTerminated {
		draft.AssigneeAgentID = jsonx.SetTo(agent.ID)
	}
	if project, err := tx.GetProjectBrief(ctx, ptr.Value(config.InboundProjectID)); err == nil {
		draft.ProjectID = jsonx.SetTo(project.ID)
	}
	return draft
}

func checkInboundTargets(ctx context.Context, tx *store.Tx, companyID string, given Fields) error {
	if id := given.InboundAgentID.Value; id != nil {
		agent, err := tx.GetAgent(ctx, *id)
		if err := control.CheckReference("inboundAgentId", "agent", agent.CompanyID == companyID, err); err != nil {
			return err
		}
	}
	if id := given.InboundProjectID.Value; id != nil {
		project, err := tx.GetProjectBrief(ctx, *id)
		return control.CheckReference("inboundProjectId", "project", project.CompanyID == companyID, err)
	}
	return nil
}

// RotateInboundSecret gives the inbound route a new secret. The old one stops working at once.
func (s *Service) RotateInboundSecret(ctx context.Context, actor control.Actor, id string) (Connection, error) {
	return control.Change(ctx, s.Store, actor, findConnection(actor, id),
		func(ctx context.Context, tx *store.Tx, row db.Connection) (Connection, error) {
			key := s.newInboundKey(&row)
			if err := tx.SaveConnection(ctx, db.SaveConnectionParams(row)); err != nil {
				return Connection{}, err
			}
			if err := recordConnection(ctx, tx, actor, row, "secret_rotated", nil); err != nil {
				return Connection{}, err
			}
			shown, err := viewConnection(actor, row)
			shown.InboundSecret = key
			return shown, err
		})
}

func (s *Service) newInboundKey(row *db.Connection) string {
	key := "belay_hook_" + rand.Text() + rand.Text()
	row.SealedInboundKey = s.Secrets.Seal(row.ID, key)
	return key
}
