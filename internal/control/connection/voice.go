package connection

import (
	"context"
	"regexp"
	"strings"
	"time"

	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/control/notice"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/voice"
)

const (
	// DefaultAuthTokenSecret is the key of the secret that holds a voice connection's auth token, unless it names another.
	DefaultAuthTokenSecret = "TWILIO_AUTH_TOKEN"
	defaultCallsPerDay     = 5
	// A call is placed while an agent waits for its tool, and some agent programs wait for only a minute.
	defaultVoiceTimeoutSeconds = 30
)

// VoiceAccount holds the settings that only a voice connection has.
type VoiceAccount struct {
	AccountSID      string `json:"accountSid,omitempty"`
	AuthTokenSecret string `json:"authTokenSecret,omitempty" doc:"The key of the secret that holds the auth token"`
	FromNumber      string `json:"fromNumber,omitempty"`
}

// IsVoice reports whether the connection places phone calls, in place of offering a service's tools.
func (r Reach) IsVoice() bool { return r.Transport == connector.Twilio }

func (c *Config) setVoiceDefaults() {
	c.URL, c.AuthTokenSecret, c.CallsPerDay = voice.DefaultURL, DefaultAuthTokenSecret, defaultCallsPerDay
	c.Availability, c.CredentialFields, c.TimeoutSeconds = availableToOptIn, []string{}, defaultVoiceTimeoutSeconds
}

var accountSID = regexp.MustCompile(`^[A-Za-z0-9-]+$`)

// validateVoice checks a voice connection's own settings, and refuses those that would have no effect on it.
func (c Config) validateVoice() error {
	if !c.IsVoice() {
		if c.VoiceAccount != (VoiceAccount{}) || c.CallsPerDay != 0 {
			return fault.New(fault.Invalid, "accountSid, authTokenSecret, fromNumber and callsPerDay are for the transport twilio")
		}
		return nil
	}
	switch _, err := voice.ParseNumber(c.FromNumber); {
	case !accountSID.MatchString(c.AccountSID):
		return fault.New(fault.Invalid, "accountSid must be the account's SID, which at Twilio starts with AC")
	case err != nil:
		return fault.New(fault.Invalid, "fromNumber must be one of the account's numbers: %s", err)
	case c.AuthTokenSecret == "":
		return fault.New(fault.Invalid, "authTokenSecret must be the key of the secret that holds the auth token")
	case c.Availability != availableToOptIn:
		return fault.New(fault.Invalid, "availability is always responsible_user for twilio, since each person opts in with a number")
	case c.CredentialPolicy != Shared || c.OAuth != nil || len(c.CredentialFields)+len(c.Headers) > 0:
		return fault.New(fault.Invalid, "twilio signs in with authTokenSecret, and takes no headers, oauth or other credentials")
	case len(c.Rules)+len(c.Risks) > 0 || c.ToolPrefix != nil:
		return fault.New(fault.Invalid, "twilio takes no rules, risks or toolPrefix; limit it with callsPerDay")
	}
	return nil
}

func (s *Service) voiceAccount(ctx context.Context, companyID string, c Config) (voice.Account, error) {
	token, err := s.Secrets.Value(ctx, companyID, c.AuthTokenSecret)
	if fault.Is(err, fault.NotFound) {
		err = fault.New(fault.CredentialMissing, "the secret %s does not exist; add it with `belay secret add`", c.AuthTokenSecret)
	}
	if err != nil {
		return voice.Account{}, err
	}
	from, err := voice.ParseNumber(c.FromNumber)
	return voice.Account{
		URL: c.URL, SID: c.AccountSID, AuthToken: strings.TrimSpace(token), From: from, Timeout: time.Duration(c.TimeoutSeconds) * time.Second,
	}, err
}

// probeVoice checks a voice connection's account, which dials nobody. Such a connection lists no tools.
func (sess *Session) probeVoice(ctx context.Context) *probeResult {
	account, err := sess.service.voiceAccount(ctx, sess.row.CompanyID, sess.config)
	if err == nil {
		err = account.Check(ctx)
	}
	return &probeResult{catalog: &connector.Catalog{}, failure: err}
}

// CallFailure is a reason why a call failed. A connection has at most one notice for each.
type CallFailure string

// The values of CallFailure.
const (
	CallUnauthorized CallFailure = "credential"
	CallRefused      CallFailure = "refused"
	CallLost         CallFailure = "unknown"
)

// SubjectID is the subject of the connection's notice about this failure.
func (f CallFailure) SubjectID(connectionID string) string { return connectionID + "/" + string(f) }

// ClearCallFailures removes all of a connection's notices about failed calls.
func ClearCallFailures(ctx context.Context, tx *store.Tx, connectionID string) error {
	for _, failure := range []CallFailure{CallUnauthorized, CallRefused, CallLost} {
		if err := notice.Clear(ctx, tx, failure.SubjectID(connectionID), notice.CallFailed); err != nil {
			return err
		}
	}
	return nil
}
