package proof

import (
	"context"
	"fmt"

	"github.com/belay/belay/internal/connector/release"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/asset"
	"github.com/belay/belay/internal/control/connection"
	"github.com/belay/belay/internal/control/pin"
	"github.com/belay/belay/internal/control/skill"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// checkBlobs checks every blob that a company's database rows refer to.
func (v *verification) checkBlobs(ctx context.Context, companyID string) error {
	for _, check := range []func(context.Context, string) error{
		v.checkInstructions, v.checkSkills, v.checkContexts, v.checkConnectors, v.checkConnections, v.checkAssets,
	} {
		if err := check(ctx, companyID); err != nil {
			return err
		}
	}
	return nil
}

func wrongRecord(id, owner string, cause error) error {
	return newFinding(kindRecord, id, "the record of %s is damaged: %v", owner, cause)
}

func (v *verification) checkInstructions(ctx context.Context, companyID string) error {
	return eachRow(ctx, companyID, "", v.Store.ListCompanyInstructionBundles, func(row db.ListCompanyInstructionBundlesRow) (string, error) {
		owner := fmt.Sprintf("revision %d of the instructions of %s", row.Number, row.Name)
		ref, err := jsonx.Decode[manifest.Bundle](row.Bundle)
		if err != nil {
			return "", wrongRecord(row.ID, owner, err)
		}
		return row.ID, v.checkBundles(ctx, owner, &ref)
	})
}

func (v *verification) checkSkills(ctx context.Context, companyID string) error {
	return eachRow(ctx, companyID, "", v.Store.ListCompanySkillContents, func(row db.ListCompanySkillContentsRow) (string, error) {
		owner := fmt.Sprintf("version %d of the skill %s", row.Number, row.Key)
		refs, err := skill.Bundles(row.Content)
		if err != nil {
			return "", wrongRecord(row.ID, owner, err)
		}
		return row.ID, v.checkBundles(ctx, owner, refs...)
	})
}

func (v *verification) checkContexts(ctx context.Context, companyID string) error {
	return eachRow(ctx, companyID, "", v.Store.ListCompanyContexts, func(row db.ListCompanyContextsRow) (string, error) {
		owner := "the context of run " + row.ID
		pinned, err := jsonx.Decode[manifest.Context](ptr.Value(row.Context))
		if err == nil {
			err = pin.CheckDigests(pinned, row.ContextDigest)
		}
		if err != nil {
			return "", wrongRecord(row.ID, owner, err)
		}
		for _, tool := range pinned.Tools.Tools {
			if err := v.checkContent(ctx, tool.DefinitionDigest, "the tool "+tool.Name+" in "+owner); err != nil {
				return "", err
			}
		}
		refs := []*manifest.Bundle{&pinned.Instructions.Bundle}
		for _, skill := range pinned.Skills {
			refs = append(refs, &skill.Bundle, skill.Repository)
		}
		return row.ID, v.checkBundles(ctx, owner, refs...)
	})
}

func (v *verification) checkConnectors(ctx context.Context, companyID string) error {
	return eachRow(ctx, companyID, "", v.Store.ListConnectors, func(row db.Connector) (string, error) {
		owner := "the connector " + row.Name
		for _, stored := range []string{row.CurrentRelease, row.PreviousRelease} {
			installed, err := jsonx.Decode[release.Release](stored)
			if err != nil {
				return "", wrongRecord(row.ID, owner, err)
			}
			for _, part := range installed.Parts {
				if err := v.checkContent(ctx, part.Blob, "version "+installed.Version+" of "+owner); err != nil {
					return "", err
				}
			}
		}
		return row.ID, nil
	})
}

func (v *verification) checkConnections(ctx context.Context, companyID string) error {
	return eachRow(ctx, companyID, "", v.Store.ListConnections, func(row db.Connection) (string, error) {
		owner := "the connection " + row.Name
		config, err := jsonx.Decode[connection.Config](row.Config)
		if err != nil {
			return "", wrongRecord(row.ID, owner, err)
		}
		if config.OpenAPIDigest != "" {
			err = v.checkContent(ctx, config.OpenAPIDigest, "the OpenAPI document of "+owner)
		}
		return row.ID, err
	})
}

func (v *verification) checkAssets(ctx context.Context, companyID string) error {
	return eachRow(ctx, companyID, "", control.InReach(control.System, v.Store.ListAssets), func(row db.Asset) (string, error) {
		content, err := v.Blobs.Open(ctx, asset.Key(row.ID), 0, -1)
		if err = v.checkBytes(ctx, content, err, row.Sha256, fmt.Sprintf("the asset %s (%q)", row.ID, row.Name)); err != nil {
			if _, lookup := v.Store.GetAsset(ctx, row.ID); store.IsNoRows(lookup) {
				return row.ID, nil // the asset was deleted after it was listed
			}
		}
		return row.ID, err
	})
}
