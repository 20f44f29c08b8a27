package cli

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/skill"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/route"
)

func (a *app) skillShow() *cobra.Command {
	var original bool
	command := &cobra.Command{
		Use: "show SKILL[@VERSION] [FILE]", Short: "Show a skill with its versions and files, or print one file", Args: between(1, 2),
		RunE: a.connected(func(ctx context.Context, s *session, args []string) error {
			if len(args) == 2 && args[1] == "" {
				return fault.New(fault.Usage, "FILE is empty; name a file such as SKILL.md, or leave it out to list the files")
			}
			found, asked, err := s.findSkill(ctx, args[0])
			if err != nil {
				return err
			}
			version, files := cmp.Or(asked, found.VersionID), route.SkillFilesQuery{Original: original}
			if len(args) == 2 {
				files.Path = args[1]
				return s.printSkillFile(ctx, route.ReadSkillFile.Where(files).At(found.ID, version))
			}
			details := skillDetails{Skill: found}
			if details.Version, err = client.Call(ctx, s.Client, route.GetSkillVersion.At(found.ID, version)); err != nil {
				return err
			}
			if details.Versions, err = client.List(ctx, s.Client, route.ListSkillVersions.At(found.ID), client.All); err != nil {
				return err
			}
			if details.Inventory, err = client.List(ctx, s.Client, route.ListSkillFiles.Where(files).At(found.ID, version), client.All); err != nil {
				return err
			}
			if details.Agents, err = s.holdersOf(ctx, found.Key); err != nil {
				return err
			}
			return a.printSkill(details)
		}),
	}
	command.Flags().BoolVar(&original, "original", false, "the files as they were imported, not as an agent sees them")
	return command
}

type skillDetails struct {
	skill.Skill
	Version   skill.Version   `json:"version"`
	Versions  []skill.Version `json:"versions"`
	Inventory []skill.File    `json:"inventory"`
	Agents    []string        `json:"agents"`
}

func (a *app) printSkill(d skillDetails) error {
	if a.json {
		return a.out.json(d)
	}
	shown := d.Version
	a.out.styled(bold, "%s  %s", d.Key, versionLabel(shown.Number))
	a.out.fields("Name", shown.Name, "Description", shown.Description, "Source",
		originLabel(d.Origin), "Path", shown.Path, "As", shown.As, "Agents", strings.Join(d.Agents, ", "))
	versions := [][]string{{}, {"VERSION", "IMPORTED", "BUNDLE", "COMMIT"}}
	for _, v := range d.Versions {
		versions = append(versions, []string{versionLabel(v.Number), when(v.CreatedAt), short(v.Bundle.Digest), short(v.Commit)})
	}
	a.out.table(versions)
	files, others := [][]string{{}, {"FILE", "KIND", "BYTES"}}, 0
	own := ".repository/" + shown.Path[:strings.LastIndexByte(shown.Path, '/')+1]
	for _, file := range d.Inventory {
		if shown.Repository != nil && strings.HasPrefix(file.Path, ".repository/") && !strings.HasPrefix(file.Path, own) {
			others++
			continue
		}
		files = append(files, []string{file.Path, file.Kind, fmt.Sprint(file.Size)})
	}
	a.out.table(files)
	if others > 0 {
		a.out.styled(dim, "The rest of the repository, which --json lists: %d more.", others)
	}
	return nil
}

// printSkillFile writes a file's exact bytes to a pipe, and filtered text to a terminal.
func (s *session) printSkillFile(ctx context.Context, request route.Request[route.None, skill.FileContent]) error {
	file, err := client.Call(ctx, s.Client, request)
	out, data := s.app.out, []byte(file.Content)
	switch {
	case err != nil:
		return err
	case s.app.json:
		return out.json(file)
	case out.terminal && file.Encoding == skill.EncodingBase64:
		return fault.New(fault.Usage, "%s is not text; redirect the output to a file", file.Path)
	case file.Encoding == skill.EncodingBase64:
		if data, err = base64.StdEncoding.DecodeString(file.Content); err != nil {
			return err
		}
	}
	_, err = out.verbatim().Write(data)
	return err
}
