package forgetest

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"testing"

	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/testenv"
)

// Gitea returns the real Gitea, which the first call starts and the process's tests share. It is in the slow tier.
func Gitea(tb testing.TB) *Forge {
	tb.Helper()
	direct, err := giteaURL(testenv.Gitea(tb))
	if err != nil {
		tb.Fatal(err)
	}
	f := &Forge{Kind: forge.Gitea, tb: tb, directURL: direct}
	f.driver = &giteaDriver{f}
	target, err := url.Parse(direct)
	f.check(err)
	// It keeps the Host header, from which Gitea makes the URLs in its answers.
	upstream := httputil.NewSingleHostReverseProxy(target)
	upstream.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, err error) {
		http.Error(w, err.Error(), http.StatusBadGateway)
	}
	f.Proxy, f.URL = startProxy(tb, upstream)
	return f
}

type giteaDriver struct{ *Forge }

func (f *Forge) gitea() *giteaDriver {
	f.tb.Helper()
	driver, ok := f.driver.(*giteaDriver)
	if !ok {
		f.tb.Fatal("only Gitea can do this")
	}
	return driver
}

// GiteaAPI calls a route below /api/v1 as that user, for what this package lacks. It decodes the answer unless that is nil.
func (f *Forge) GiteaAPI(user *User, method, path string, body, answer any) {
	f.tb.Helper()
	f.gitea().api(user, method, path, body, answer)
}

// api signs in with the password, since a token cannot make or revoke tokens.
func (g *giteaDriver) api(user *User, method, path string, body, answer any) {
	g.tb.Helper()
	request := g.request(method, "/api/v1"+path, body)
	request.SetBasicAuth(user.Login, giteaPassword)
	g.send(http.DefaultClient, request, answer)
}

func (g *giteaDriver) request(method, path string, body any) *http.Request {
	g.tb.Helper()
	request, err := http.NewRequest(method, g.directURL+path, bytes.NewReader(encode(body)))
	g.check(err)
	request.Header.Set("Content-Type", "application/json")
	return request
}

func (g *giteaDriver) exchange(client *http.Client, request *http.Request) (status int, answer []byte) {
	g.tb.Helper()
	response, err := client.Do(request)
	g.check(err)
	defer response.Body.Close()
	answer, err = io.ReadAll(response.Body)
	g.check(err)
	return response.StatusCode, answer
}

func (g *giteaDriver) send(client *http.Client, request *http.Request, answer any) {
	g.tb.Helper()
	status, data := g.exchange(client, request)
	if status >= http.StatusMultipleChoices {
		g.tb.Fatalf("Gitea answered %s %s with %d: %.1000s", request.Method, request.URL.Path, status, data)
	}
	if answer != nil {
		g.check(json.Unmarshal(data, answer))
	}
}

func (g *giteaDriver) addUser(login string) *User {
	g.tb.Helper()
	g.api(&User{Login: giteaAdmin}, http.MethodPost, "/admin/users", object{
		"username": login, "email": login + "@example.com", "password": giteaPassword, "must_change_password": false,
	}, nil)
	user := &User{Login: login}
	var token struct{ SHA1 string }
	g.api(user, http.MethodPost, "/users/"+login+"/tokens", object{
		"name": "test", "scopes": []string{"write:repository", "write:issue", "read:user", "read:organization"},
	}, &token)
	user.Token = token.SHA1
	return user
}

func (g *giteaDriver) revoke(user *User) {
	g.tb.Helper()
	g.api(user, http.MethodDelete, "/users/"+user.Login+"/tokens/test", nil, nil)
}

func (g *giteaDriver) addRepo(repo *Repo, private bool) {
	g.tb.Helper()
	g.api(repo.Admin, http.MethodPost, "/user/repos", object{"name": repo.Name, "private": private, "default_branch": DefaultBranch}, nil)
}

func (g *giteaDriver) fork(repo *Repo, user *User, name string) {
	g.tb.Helper()
	g.api(user, http.MethodPost, "/repos/"+repo.String()+"/forks", object{"name": name}, nil)
}

func (g *giteaDriver) grant(repo *Repo, user *User, access Access) {
	g.tb.Helper()
	g.api(repo.Admin, http.MethodPut, "/repos/"+repo.String()+"/collaborators/"+user.Login, object{"permission": access}, nil)
}

func (g *giteaDriver) protect(repo *Repo, pattern string) {
	g.tb.Helper()
	g.api(repo.Admin, http.MethodPost, "/repos/"+repo.String()+"/branch_protections", object{"rule_name": pattern}, nil)
}

func (g *giteaDriver) rename(repo *Repo, name string) {
	g.tb.Helper()
	g.api(repo.Admin, http.MethodPatch, "/repos/"+repo.String(), object{"name": name}, nil)
}

func (g *giteaDriver) archive(repo *Repo) {
	g.tb.Helper()
	g.api(repo.Admin, http.MethodPatch, "/repos/"+repo.String(), object{"archived": true}, nil)
}

func (g *giteaDriver) deleteRepo(repo *Repo) {
	g.tb.Helper()
	g.api(repo.Admin, http.MethodDelete, "/repos/"+repo.String(), nil, nil)
}
