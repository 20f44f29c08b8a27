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

// maskRunBody hides a run's token and its agent's secrets in the JSON that it sends directly,
// as its runner does in the arguments of a tool. A file that holds one is refused, since masking could corrupt it.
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
		// One that was deleted during the run is no longer known.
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
