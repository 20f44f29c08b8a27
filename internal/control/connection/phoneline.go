package connection

import (
	"context"
	"slices"

	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/voice"
)

// PhoneTool is the name of the built-in tool that places a call.
const PhoneTool = "call_my_phone"

// PhoneLine is a voice connection that a person has opted in to.
type PhoneLine struct {
	ConnectionID, Name, UserID string
	// Number is the person's own. It goes only to the connection's service.
	Number string
	Config
}

// PhoneLineOf returns the first active and enabled voice connection that the user has opted in to, or nil. The opt-in takes
// the place of a grant, but a grant that excludes the tool still keeps it from the agent.
func (s *Service) PhoneLineOf(ctx context.Context, q *db.Queries, companyID, agentID string, userID *string) (*PhoneLine, error) {
	if userID == nil {
		return nil, nil
	}
	optIns, err := q.ListPhoneOptIns(ctx, companyID, *userID)
	if err != nil || len(optIns) == 0 {
		return nil, err
	}
	grants, err := q.ListGrants(ctx, agentID)
	if err != nil {
		return nil, err
	}
	for _, optIn := range optIns {
		row := optIn.Connection
		config, err := s.configOf(row.ID, row.Config)
		if err != nil {
			return nil, err
		}
		number, readable := s.Secrets.Open(phoneSealID(row.ID, *userID), optIn.SealedPhone)
		withOptIn := append(slices.Clone(grants), db.ListGrantsRow{Effect: Include, ConnectionID: row.ID})
		if readable && config.usable() && granted(withOptIn, row.ID, PhoneTool, PhoneTool, connector.RiskWrite) {
			return &PhoneLine{ConnectionID: row.ID, Name: row.Name, UserID: *userID, Number: number, Config: config}, nil
		}
	}
	return nil, nil
}

// MayCall reports whether the voice connection is still active and enabled, and the user still opted in to it.
func (s *Service) MayCall(ctx context.Context, q *db.Queries, connectionID, userID string) (bool, error) {
	row, err := q.GetConnection(ctx, connectionID)
	if store.IsNoRows(err) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	config, err := s.configOf(row.ID, row.Config)
	if err != nil {
		return false, err
	}
	reason, err := unavailable(ctx, q, RunScope{ResponsibleUserID: &userID}, row.ID, config)
	return reason == "", err
}

// AccountOf returns the account that a line's calls are placed with.
func (s *Service) AccountOf(ctx context.Context, companyID string, line PhoneLine) (voice.Account, error) {
	return s.voiceAccount(ctx, companyID, line.Config)
}

// CallbackKey returns the auth token that signs a voice connection's callbacks. It is empty if there is no such connection or token.
func (s *Service) CallbackKey(ctx context.Context, id string) (key string, err error) {
	row, err := s.Store.GetConnection(ctx, control.CleanID(id))
	if store.IsNoRows(err) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	config, err := s.configOf(row.ID, row.Config)
	if err != nil || !config.IsVoice() {
		return "", err
	}
	account, err := s.voiceAccount(ctx, row.CompanyID, config)
	if fault.Is(err, fault.CredentialMissing) {
		return "", nil
	}
	return account.AuthToken, err
}

// phoneSealID binds an encrypted number to its connection and its person.
func phoneSealID(connectionID, userID string) string { return connectionID + "/phone/" + userID }
