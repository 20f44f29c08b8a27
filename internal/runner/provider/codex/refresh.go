package codex

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runner/provider"
)

const (
	// refreshURLVariable overrides the URL at which Codex refreshes its tokens. Belay sets it to the relay's URL. If
	// the agent's env sets it, the relay forwards to that URL instead of the vendor's.
	refreshURLVariable = "CODEX_REFRESH_TOKEN_URL_OVERRIDE"
	vendorRefreshURL   = "https://auth.openai.com/oauth/token"
	// refreshTimeout is long, because abandoning a refresh after the token was used loses the login.
	refreshTimeout = time.Minute
)

// refreshRelay is a local proxy for Codex's token refreshes. It saves the vendor's response before Codex receives it.
//
// A refresh token works only once. Codex takes no lock while it uses one, so two runs could send the same token, and a
// Codex that is stopped while it waits would lose the new one. The relay avoids both problems: it runs in the runner,
// and holds a lock on the login's folder.
type refreshRelay struct {
	run       *provider.Run
	loginDir  string
	vendorURL string
	client    *http.Client
	server    *http.Server
	// env points Codex at the relay.
	env []string
}

// refreshAnswer is an HTTP response for Codex.
type refreshAnswer struct {
	status int
	body   []byte
}

func startRefreshRelay(run *provider.Run, loginDir string) (*refreshRelay, error) {
	listener, err := run.Listen()
	if err != nil {
		return nil, err
	}
	// Every process on the machine can reach the port, but only Codex knows the path.
	path := "/" + rand.Text()
	relay := &refreshRelay{
		run: run, loginDir: loginDir, vendorURL: cmp.Or(run.Agent.Env[refreshURLVariable], vendorRefreshURL),
		client: &http.Client{
			Transport: run.Outbound, Timeout: refreshTimeout,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		env: []string{refreshURLVariable + "=http://" + listener.Addr().String() + path},
	}
	mux := http.NewServeMux()
	mux.Handle("POST "+path, relay)
	relay.server = &http.Server{Handler: mux, ReadTimeout: refreshTimeout}
	go func() { _ = relay.server.Serve(listener) }() // returns when close is called
	return relay, nil
}

// close waits until a refresh that is under way has been saved.
func (r *refreshRelay) close() { _ = r.server.Shutdown(context.Background()) }

// ServeHTTP answers one of Codex's refreshes.
func (r *refreshRelay) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	answer, err := r.refresh(request)
	if err != nil {
		if request.Context().Err() == nil {
			r.run.Error(fmt.Sprintf("could not refresh Codex's login in %s: %v", r.loginDir, err))
		}
		http.Error(w, "Belay could not refresh the login", http.StatusBadGateway)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(answer.status)
	_, _ = w.Write(answer.body) // if Codex is gone, the login is saved all the same
}

func (r *refreshRelay) refresh(request *http.Request) (refreshAnswer, error) {
	body, err := io.ReadAll(io.LimitReader(request.Body, maxLoginBytes))
	if err != nil {
		return refreshAnswer{}, err
	}
	var offered tokens
	if json.Unmarshal(body, &offered) != nil || offered.Refresh == "" {
		return refreshAnswer{}, errors.New("this Codex asks in a form that Belay does not know; install it with `" + Program().Install + "`")
	}
	lock, err := proc.Lock(request.Context(), r.loginDir, nil)
	if err != nil {
		return refreshAnswer{}, err
	}
	defer lock.Close()
	dir, err := os.OpenRoot(r.loginDir)
	if err != nil {
		return refreshAnswer{}, err
	}
	defer dir.Close()
	login, err := readLoginFile(dir)
	if err != nil {
		return refreshAnswer{}, err
	}
	if login.tokens.Refresh != offered.Refresh {
		// Another run has already used that token. Return the tokens that it saved.
		return refreshAnswer{http.StatusOK, encode(login.tokens)}, nil
	}
	draft, err := newLoginDraft(dir)
	if err != nil {
		return refreshAnswer{}, fmt.Errorf("new tokens could not be saved, so none were asked for: %w", err)
	}
	defer draft.discard()

	answer, err := r.forwardToVendor(request, body)
	if err != nil || answer.status != http.StatusOK {
		return answer, err
	}
	var fresh tokens
	if json.Unmarshal(answer.body, &fresh) != nil || fresh == (tokens{}) {
		return refreshAnswer{}, errors.New("the vendor's answer holds no tokens")
	}
	if err := draft.commit(login.refreshed(fresh)); err != nil {
		// Still pass the tokens to Codex, which tries to save them itself.
		r.run.Error("could not save Codex's refreshed login: " + err.Error())
	}
	return answer, nil
}

// forwardToVendor forwards Codex's request, and waits for the response even if Codex disconnects.
func (r *refreshRelay) forwardToVendor(original *http.Request, body []byte) (refreshAnswer, error) {
	request, err := http.NewRequestWithContext(context.WithoutCancel(original.Context()), http.MethodPost, r.vendorURL, bytes.NewReader(body))
	if err != nil {
		return refreshAnswer{}, err
	}
	request.Header = original.Header.Clone()
	request.Header.Del("Accept-Encoding") // the relay must be able to read the answer
	response, err := r.client.Do(request)
	if err != nil {
		return refreshAnswer{}, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxLoginBytes))
	return refreshAnswer{response.StatusCode, answer}, err
}
