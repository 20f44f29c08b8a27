package api

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/runner/mask"
)

// maskRunBody hides a run's token and its agent's secrets in the JSON that it sends directly,
// as its runner does in the arguments of a tool.
func (a *API) maskRunBody(r *http.Request, run control.Actor) error {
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
	content, err := io.ReadAll(r.Body)
	if json.Valid(content) {
		content = mask.New(secrets...).JSON(content)
	}
	r.Body = io.NopCloser(bytes.NewReader(content))
	return err
}
