package api

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/mask"
)

// maskRunBody redacts the run's token and its agent's secrets from a JSON body that the run sends directly to the API, as
// the runner does for tool calls. An uploaded file that contains any of them is refused, since redacting could corrupt the
// file.
func (a *API) maskRunBody(r *http.Request, run control.Actor, sent *upload) error {
	agent, err := a.Org.GetAgent(r.Context(), run, run.AgentID)
	if err != nil {
		return err
	}
	_, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	secrets := []string{token}
	for _, variable := range agent.Env {
		if variable.Secret == "" {
			continue
		}
		// A secret that was deleted during the run can no longer be looked up, so it is skipped.
		if value, err := a.Secrets.Value(r.Context(), run.CompanyID, variable.Secret); err == nil {
			secrets = append(secrets, value)
		}
	}
	masker := mask.New(secrets...)
	if sent != nil {
		sent.Name = masker.String(sent.Name)
		if found, err := masker.Finds(sent.content()); err != nil {
			return err
		} else if found {
			return fault.New(fault.Invalid, "the file holds one of this run's secrets; take it out, and send it again")
		}
	}
	content, err := io.ReadAll(r.Body)
	if json.Valid(content) {
		content = masker.JSON(content)
	}
	r.Body = io.NopCloser(bytes.NewReader(content))
	return err
}
