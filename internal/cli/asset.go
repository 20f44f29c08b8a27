package cli

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/control/asset"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/route"
)

var assetNoun = noun[asset.Asset]{
	singular: "asset", plural: "assets", header: []string{"NAME", "KIND", "TYPE", "BYTES", "CREATED", "ASSET"},
	listRoute: route.ListAssets, getRoute: route.GetAsset,
	names: func(a asset.Asset) []string { return []string{a.ID, a.Name} },
	row: func(a asset.Asset) []string {
		return []string{a.Name, a.Kind, a.ContentType, strconv.FormatInt(a.ByteSize, 10), when(a.CreatedAt), shortID(a.ID)}
	},
	details: func(a asset.Asset) []string { return []string{"SHA-256", a.SHA256} },
}

func (a *app) assetCommand() *cobra.Command {
	n := assetNoun
	add := &cobra.Command{
		Use: "add FILE", Short: "Upload a file", Args: exactly("FILE"),
		RunE: a.connected(func(ctx context.Context, s *session, args []string) error {
			added, err := uploadFile(ctx, s, args[0], "", route.UploadAsset)
			if err != nil {
				return err
			}
			return a.report(added, "Uploaded %s as the asset %s.", added.Name, added.ID)
		}),
	}
	var output string
	get := n.on(a, "get", "Download an asset", func(ctx context.Context, s *session, found asset.Asset) error {
		if output == "-" {
			return s.download(ctx, found, a.out.verbatim())
		}
		return s.saveAsset(ctx, found, output)
	})
	get.Flags().StringVarP(&output, "output", "o", "", "the file to make, or - for stdout (by default the asset's name)")
	return group("asset", "Manage uploaded files and captured results", n.list(a), n.show(a), add, get, n.rm(a, route.DeleteAsset))
}

// saveAsset downloads an asset to a new file. It never overwrites one, since an agent may have chosen the name.
func (s *session) saveAsset(ctx context.Context, found asset.Asset, path string) error {
	if path == "" {
		path = asset.SafeName(found.Name)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return fault.New(fault.Invalid, "cannot make %s: %w; name another file with --output", path, errors.Unwrap(err))
	}
	progress := s.app.showProgress("Downloading " + found.Name)
	err = errors.Join(s.download(ctx, found, io.MultiWriter(file, progress)), file.Close())
	progress.end()
	if err != nil {
		_ = os.Remove(path)
		return err
	}
	return s.app.report(found, "Saved %s (%d bytes).", path, found.ByteSize)
}

func (s *session) download(ctx context.Context, found asset.Asset, to io.Writer) error {
	response, err := s.Open(ctx, route.GetAssetContent.At(found.ID).Target, nil, nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	hash := sha256.New()
	if _, err := io.Copy(io.MultiWriter(to, hash), response.Body); err != nil {
		return fmt.Errorf("the download broke off: %w; try again", err)
	}
	if hex.EncodeToString(hash.Sum(nil)) != found.SHA256 {
		return errors.New("the download does not match the asset's SHA-256; try again, and then check the server's blob store")
	}
	return nil
}
