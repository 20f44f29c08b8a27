package source

import "testing"

func TestAPastedAddressIsSplitIntoItsParts(t *testing.T) {
	const hub, own = "https://github.com/team/skills", "https://git.example.com/team/skills"
	for location, want := range map[string]Address{
		"team/skills":                      {URL: hub},
		"team/skills#v2":                   {URL: hub, Ref: "v2"},
		"team/skills@tidy":                 {URL: hub, Name: "tidy"},
		"team/skills/skills/tidy/":         {URL: hub, Path: "skills/tidy"},
		"git.example.com/team/skills":      {URL: own},
		hub + "?tab=readme-ov-file#usage":  {URL: hub},
		hub + "#readme":                    {URL: hub, Ref: "readme", anchor: true},
		hub + "/tree/main/a%20b/":          {URL: hub, refAndPath: "main/a b"},
		hub + "/tree/v1.2":                 {URL: hub, refAndPath: "v1.2"},
		hub + "/blob/main/a/SKILL.md#L3":   {URL: hub, refAndPath: "main/a/SKILL.md"},
		hub + "/blob/main/a/README.md":     {URL: hub, refAndPath: "main/a"},
		own + "/more/-/tree/main/a?x=y":    {URL: own + "/more", refAndPath: "main/a"},
		own + "/-/raw/main/SKILL.md":       {URL: own, refAndPath: "main/SKILL.md"},
		own + "/src/branch/main/a":         {URL: own, refAndPath: "main/a"},
		own + "/raw/tag/v1/a/SKILL.md":     {URL: own, refAndPath: "v1/a/SKILL.md"},
		own + "/tree/more.git#v2":          {URL: own + "/tree/more.git", Ref: "v2"},
		"https://skills.sh/team/skills/a":  {URL: hub + ".git", Name: "a"},
		"git@example.com:team/skills#v2":   {URL: "git@example.com:team/skills", Ref: "v2"},
		"work:1234/skills":                 {URL: "work:1234/skills"},
		"/srv/team/skills/tree/main#x":     {URL: "/srv/team/skills/tree/main#x"},
		"./team/skills":                    {URL: "./team/skills"},
		"downloads/skills.zip":             {URL: "downloads/skills.zip"},
		"https://bitbucket.org/a/b/src/v1": {URL: "https://bitbucket.org/a/b", refAndPath: "v1"},

		hub + "/archive/refs/heads/fix/a.zip":                         {URL: hub, Ref: "fix/a"},
		"github.com/team/skills/archive/refs/tags/v1.2.tar.gz":        {URL: hub, Ref: "v1.2"},
		own + "/archive/main.tar.gz":                                  {URL: own, Ref: "main"},
		own + "/-/archive/main/skills-main.zip?ref_type=heads":        {URL: own, Ref: "main"},
		"https://codeload.github.com/team/skills/zip/refs/heads/main": {URL: hub, Ref: "main"},

		"https://raw.githubusercontent.com/team/skills/refs/heads/main/a/SKILL.md?token=x": {URL: hub, refAndPath: "main/a/SKILL.md"},
	} {
		if got := ParseAddress(location); got != want {
			t.Errorf("%s: got %+v, want %+v", location, got, want)
		}
	}
}
