package skill

import (
	"testing"

	"github.com/belay/belay/internal/fault"
)

func TestGitIsImportedAsARepositoryByDefault(t *testing.T) {
	for name, c := range map[string]struct {
		request ImportRequest
		fromGit bool
		want    Origin
	}{
		"a folder":               {ImportRequest{}, false, Origin{As: AsPackage}},
		"git":                    {ImportRequest{}, true, Origin{As: AsRepository}},
		"git with a file map":    {ImportRequest{Files: []Mapping{{}}}, true, Origin{As: AsPackage}},
		"git as a package":       {ImportRequest{As: AsPackage}, true, Origin{As: AsPackage}},
		"a folder as repository": {ImportRequest{As: AsRepository}, false, Origin{As: AsRepository}},
	} {
		if got := c.request.importMode(c.fromGit); got != c.want.As {
			t.Errorf("%s: imported as %s, want %s", name, got, c.want.As)
		}
	}
}

func TestWhichImportRequestsAreValid(t *testing.T) {
	files := []Mapping{{}}
	for name, c := range map[string]struct {
		request         ImportRequest
		uploaded, valid bool
	}{
		"a source":                   {ImportRequest{Source: "/skills"}, false, true},
		"an upload":                  {ImportRequest{}, true, true},
		"a blank source":             {ImportRequest{Source: " "}, false, false},
		"an upload with a source":    {ImportRequest{Source: "/skills"}, true, false},
		"an upload with a ref":       {ImportRequest{Ref: "v2"}, true, false},
		"a file map":                 {ImportRequest{Files: files}, true, true},
		"a file map with paths":      {ImportRequest{Files: files, Paths: []string{"a"}}, true, false},
		"a file map as a repository": {ImportRequest{Files: files, As: AsRepository}, true, false},
		"a blank key":                {ImportRequest{Key: " "}, true, false},
	} {
		if err := c.request.check(c.uploaded); c.valid && err != nil || !c.valid && !fault.Is(err, fault.Invalid) {
			t.Errorf("%s: got %v, want valid = %t", name, err, c.valid)
		}
	}
}
