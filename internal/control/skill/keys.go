package skill

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/manifest"
)

// maxQualifier keeps a qualified key, with a name of 64 characters, within a key's 200.
const maxQualifier = 100

// place identifies a SKILL.md across imports, whichever way its repository's URL was spelled.
type place struct{ source, path string }

func placeOf(o Origin) place {
	return place{strings.TrimSuffix(strings.TrimSuffix(cmp.Or(o.Source, o.Upload), "/"), ".git"), o.Path}
}

// chooseKeys gives each skill a key of its own, and sorts the skills by it. The key is asked if that is not empty. Otherwise
// it is the skill's name, or QUALIFIER:NAME where several skills of the source have that name. A skill that the library has
// under either form keeps that key.
func (s *scanResult) chooseKeys(asked string, library []Skill) error {
	if asked != "" && len(s.skills) > 0 {
		if count := len(s.skills) + len(s.failures); count > 1 {
			return fault.New(fault.Invalid,
				"key is for one skill, but the source has %d; choose one by giving the path of its SKILL.md in paths", count)
		}
		s.skills[0].key = asked
		return nil
	}
	if len(s.origin.Files) > 0 {
		return nil // a file map makes one skill, which has no path to be told apart by
	}
	earlier, taken := s.keysInUse(library)
	namesakes := map[string]int{}
	for _, c := range s.skills {
		namesakes[c.name]++
	}
	var unknown []*candidate
	for _, c := range s.skills {
		keys := earlier[placeOf(c.origin)]
		if at := slices.IndexFunc(keys, c.canHaveKey); at >= 0 {
			c.key, taken[keys[at]] = keys[at], true
		} else {
			unknown = append(unknown, c)
		}
	}
	for _, c := range unknown {
		if namesakes[c.name] > 1 || taken[c.key] {
			c.key = c.qualifiedKey()
		}
		if taken[c.key] {
			c.key = manifest.Digest([]byte(c.origin.location()))[:6] + ":" + c.name
		}
		taken[c.key] = true
	}
	slices.SortFunc(s.skills, func(a, b *candidate) int { return strings.Compare(a.key, b.key) })
	return nil
}

// keysInUse returns the library's keys for each place, and the keys that a skill from a new place must not take: those of
// skills that the source still has, and qualified keys.
func (s *scanResult) keysInUse(library []Skill) (byPlace map[place][]string, taken map[string]bool) {
	byPlace, taken = map[place][]string{}, map[string]bool{}
	for _, have := range library {
		at := placeOf(have.Origin)
		byPlace[at] = append(byPlace[at], have.Key)
		sameSource := at.source == placeOf(s.origin).source
		taken[have.Key] = sameSource && at.path != "" && s.tree.Has(at.path) && !s.copies[at.path] ||
			!sameSource && strings.HasSuffix(have.Key, ":"+have.Name)
	}
	return byPlace, taken
}

func (c *candidate) canHaveKey(key string) bool {
	return key == c.name || strings.HasSuffix(key, ":"+c.name)
}

// qualifiedKey puts the skill's plugin before its name, or else the nearest folder whose name says something. If there is
// neither, it returns just the name.
func (c *candidate) qualifiedKey() string {
	qualifier := c.plugin
	for folder := path.Dir(c.entry); qualifier == "" && folder != "."; folder = path.Dir(folder) {
		if name := path.Base(folder); name != c.name && name != "skills" {
			qualifier = name
		}
	}
	letters := []rune(strings.Join(strings.FieldsFunc(qualifier, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), "-"))
	if len(letters) == 0 {
		return c.name
	}
	return string(letters[:min(len(letters), maxQualifier)]) + ":" + c.name
}

// library returns all of a company's skills.
func (s *Service) library(ctx context.Context, actor control.Actor, companyID string) (all []Skill, err error) {
	for request := (control.PageRequest{Limit: 200}); ; {
		page, err := s.List(ctx, actor, companyID, request)
		all = append(all, page.Items...)
		if err != nil || page.Next == "" {
			return all, err
		}
		request.Cursor = page.Next
	}
}
