package cli

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/asset"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/route"
)

func (a *app) issueAttach() *cobra.Command {
	var title string
	command := &cobra.Command{
		Use: "attach ISSUE FILE", Short: "Attach a file to an issue", Args: exactly("ISSUE", "FILE"),
		RunE: a.onIssue(func(ctx context.Context, s *session, on issue.Issue, args []string) error {
			added, err := uploadFile(ctx, s, args[0], title, route.Attach, on.ID)
			if err != nil {
				return err
			}
			return a.report(added, "Attached %s to %s as the asset %s.", added.Name, on.Identifier, added.AssetID)
		}),
	}
	command.Flags().StringVar(&title, "title", "", "what the file is (by default its name)")
	return command
}

func (a *app) issueAttachments() *cobra.Command {
	return &cobra.Command{
		Use: "attachments ISSUE", Short: "List an issue's attachments; belay asset get downloads one", Args: exactly("ISSUE"),
		RunE: a.onIssue(func(ctx context.Context, s *session, on issue.Issue, _ []string) error {
			items, err := client.List(ctx, s.Client, route.ListAttachments.At(on.CompanyID, on.ID), client.All)
			if err != nil {
				return err
			}
			return printList(a, items, "No attachments. Add one with: belay issue attach "+on.Identifier+" FILE", []string{
				"NAME", "BYTES", "CREATED", "ASSET", "TITLE",
			},
				func(item asset.Attachment) []string {
					return []string{item.Name, strconv.FormatInt(item.ByteSize, 10), when(item.CreatedAt), shortID(item.AssetID), item.Title}
				})
		}),
	}
}
