package skill

import (
	"context"
	"crypto/hmac"
	"slices"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/manifest"
)

// unsavedVersion is the version id in the pin of a skill that is in no library.
const unsavedVersion = "unsaved"

// UnsavedSkill is a skill whose files are stored, but which the library does not have. So no agent gets it, except in an evaluation.
type UnsavedSkill struct {
	Pin       manifest.Skill `json:"pin"`
	Signature string         `json:"signature" maxLength:"200" doc:"Shows that an import for this company made the pin"`
}

func (s *Service) unsaved(companyID string, d draft) UnsavedSkill {
	pin := manifest.Skill{
		Key: d.key, RuntimeName: d.name, VersionID: unsavedVersion, Bundle: d.content.Bundle, Repository: d.content.repository(),
	}
	return UnsavedSkill{Pin: pin, Signature: s.signPin(companyID, pin)}
}

func (s *Service) signPin(companyID string, pin manifest.Skill) string {
	return s.Sign([]byte("unsaved skill " + companyID + jsonx.Encode(pin)))
}

// PinsOf returns the pins of some of the library's skills, and of some unsaved ones.
func (s *Service) PinsOf(
	ctx context.Context, companyID string, saved []Assignment, unsaved []UnsavedSkill,
) (pins []manifest.Skill, _ error) {
	for _, skill := range saved {
		one, err := s.Repin(ctx, companyID, nil, skill)
		if err != nil {
			return nil, err
		}
		pins = append(pins, one...)
	}
	for _, skill := range unsaved {
		if !hmac.Equal([]byte(skill.Signature), []byte(s.signPin(companyID, skill.Pin))) {
			return nil, fault.New(fault.Invalid, "the unsaved skill %.130q is not as an import returned it; import it again", skill.Pin.Key)
		}
		pins = append(pins, skill.Pin)
	}
	return pins, nil
}

// Replace returns a copy of pins with one more, in place of any that has its key or its name.
func Replace(pins []manifest.Skill, pin manifest.Skill) []manifest.Skill {
	return append(slices.DeleteFunc(slices.Clone(pins), func(other manifest.Skill) bool {
		return other.Key == pin.Key || foldName(other.RuntimeName) == foldName(pin.RuntimeName)
	}), pin)
}
