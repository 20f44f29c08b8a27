package server_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/skill"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/testenv/servertest"
)

func TestGitGivesTheNamedRefAndRunsNothingOfIt(t *testing.T) {
	eachClimb(t, func(t *testing.T, c climb) {
		repository, marker := servertest.NewRepository(t), filepath.Join(t.TempDir(), "ran")
		files := sourceFiles{
			"knots/SKILL.md": skillText("knots"), "knots/raw.txt": "$Id$\n", ".gitattributes": "*.txt ident eol=crlf export-ignore\n",
		}
		old := files.commitTo(t, repository)
		repository.Git("tag", "--annotate", "--message", "One", "v1")
		repository.Git("update-index", "--add", "--cacheinfo", "160000,"+old+",vendor")
		newest := repository.Commit("knots/more.md", "More")
		for _, hook := range []string{"post-checkout", "reference-transaction"} {
			sourceFiles{".git/hooks/" + hook: "#!/bin/sh\necho >" + marker}.writeTo(t, repository.Dir)
		}
		for ref, commit := range map[string]string{"v1": old, old: old, old[:10]: old, "main": newest, "": newest} {
			imported := c.importSkills(M{"source": "file://" + repository.Dir, "ref": ref}).Created().
				Has(M{"skills.0.commit": commit, "skills.0.as": "repository"})
			c.skillFile(imported.At("skills.0"), ".repository/knots/raw.txt").OK().Has(M{"content": "$Id$\n"})
			if commit == newest {
				c.mentions(imported.Text("warnings.0"), "vendor: is a submodule")
			}
		}
		c.mentions(c.importSkills(M{"source": repository.Dir, "ref": "nonesuch"}).Refused(400, "invalid").Text("error"), "nonesuch")
		c.importSkills(M{"source": repository.Dir, "ref": "--all"}).Refused(400, "invalid")
		c.importSkills(M{"source": "ext::true"}).Refused(400, "invalid")
		if _, err := os.Stat(marker); err == nil {
			t.Error("a hook of the source ran")
		}
	}, withoutRunner)
}

func TestCredentialsInAGitURLAreUsedButNeverKeptOrAskedFor(t *testing.T) {
	eachClimb(t, func(t *testing.T, c climb) {
		repository := servertest.NewRepository(t)
		sourceFiles{"SKILL.md": skillText("knots")}.commitTo(t, repository)
		repository.Git("update-server-info")
		host := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if _, password, _ := r.BasicAuth(); password != "invented-password" {
				w.Header().Set("WWW-Authenticate", "Basic")
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			http.FileServer(http.Dir(repository.Dir)).ServeHTTP(w, r)
		}))
		defer host.Close()
		url := host.URL + "/.git"
		c.mentions(c.importSkills(M{"source": url}).Refused(400, "invalid").Text("error"), "credentials")
		c.importSkills(M{"source": strings.Replace(url, "//", "//pat:invented-password@", 1)}).Created().Has(M{"skills.0.source": url})
		wantAbsent(t, "the database", databaseText(t, c.Server), "invented-password")
	}, withoutRunner)
}

func TestOnlyTheOperatorImportsWithTheHostsFilesOrKeys(t *testing.T) {
	eachClimb(t, func(t *testing.T, c climb) {
		dir := sourceFiles{"SKILL.md": skillText("knots")}.folder(t, "knots")
		id := c.importSkills(M{"source": dir}).Created().Text("skills.0.id")
		library, member := &skill.Service{Store: c.Store}, control.Actor{Type: control.ActorUser, UserID: "pat", CompanyID: c.acme.ID}
		for _, source := range []string{dir, "file://" + dir, "git@example.invalid:skills.git"} {
			_, importErr := library.Import(t.Context(), member, c.acme.ID, skill.ImportRequest{Source: source}, nil)
			_, editErr := library.Edit(t.Context(), member, id, skill.Patch{Source: &source})
			_, updateErr := library.Update(t.Context(), member, id)
			for _, err := range []error{importErr, editErr, updateErr} {
				if !fault.Is(err, fault.Forbidden) {
					t.Errorf("%s: got %v, want forbidden", source, err)
				}
			}
		}
	}, withoutRunner)
}
