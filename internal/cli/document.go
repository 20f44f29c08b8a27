package cli

import (
	"context"
	"io"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/document"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/route"
	"github.com/belay/belay/internal/textfile"
)

func (a *app) documentCommand() *cobra.Command {
	return group("document", "Read and write an issue's documents", a.documentList(), a.documentShow(), a.documentSet(), a.documentHistory(),
		a.onDocument("rm", "Delete a document with its revisions and annotations",
			func(ctx context.Context, s *session, issueID, key string) error {
				deleted, err := client.Call(ctx, s.Client, route.DeleteDocument.At(issueID, key))
				if err != nil {
					return err
				}
				return a.report(deleted, "Deleted the document %s.", deleted.Key)
			}),
		a.onDocument("annotations", "Show a document's annotations", func(ctx context.Context, s *session, issueID, key string) error {
			return s.printAnnotations(ctx, route.IssueDocument, issueID, key)
		}))
}

func (a *app) onDocument(verb, short string, do func(ctx context.Context, s *session, issueID, key string) error) *cobra.Command {
	return &cobra.Command{
		Use: verb + " ISSUE KEY", Short: short, Args: exactly("ISSUE", "KEY"),
		RunE: a.onIssue(func(ctx context.Context, s *session, on issue.Issue, args []string) error {
			return do(ctx, s, on.ID, args[0])
		}),
	}
}

func (a *app) documentList() *cobra.Command {
	return &cobra.Command{
		Use: "list ISSUE", Short: "List an issue's documents", Args: exactly("ISSUE"),
		RunE: a.onIssue(func(ctx context.Context, s *session, on issue.Issue, _ []string) error {
			documents, err := client.List(ctx, s.Client, route.ListDocuments.At(on.ID), client.All)
			if err != nil {
				return err
			}
			return printList(a, documents, "No documents. See: belay document set --help", []string{
				"KEY", "REVISION", "BYTES", "UPDATED", "TITLE",
			}, func(d document.Document) []string {
				return []string{d.Key, strconv.FormatInt(d.LatestRevisionNumber, 10), strconv.FormatInt(d.SizeBytes, 10), when(d.UpdatedAt), d.Title}
			})
		}),
	}
}

func (a *app) documentShow() *cobra.Command {
	var number string
	command := a.onDocument("show", "Print a document's Markdown", func(ctx context.Context, s *session, issueID, key string) error {
		if number == "" {
			latest, err := client.Call(ctx, s.Client, route.GetDocument.At(issueID, key))
			if err != nil {
				return err
			}
			return a.printMarkdown(latest, ptr.Value(latest.Body))
		}
		revision, err := client.Call(ctx, s.Client, route.IssueDocument.GetRevision.At(issueID, key, number))
		if err != nil {
			return err
		}
		return a.printMarkdown(revision, ptr.Value(revision.Body))
	})
	command.Flags().StringVar(&number, "revision", "", "an earlier revision's number or id")
	return command
}

// printMarkdown writes the exact text to a pipe or a file, so that it can be edited and saved again. For a terminal it
// removes control characters.
func (a *app) printMarkdown(whole any, text string) error {
	switch {
	case a.json:
		return a.out.json(whole)
	case a.out.terminal:
		a.out.line("%s", text)
		return nil
	}
	_, err := io.WriteString(a.out.verbatim(), text)
	return err
}

func (a *app) documentSet() *cobra.Command {
	var content document.Content
	var base string
	command := &cobra.Command{
		Use: "set ISSUE KEY FILE", Short: "Create a document or replace its text; - reads stdin", Args: exactly("ISSUE", "KEY", "FILE"),
	}
	f := newForm(command, func(f *form) { f.text(&content.Title, "title", "its title") })
	command.Flags().StringVar(&content.ChangeSummary, "summary", "", "what changed")
	command.Flags().StringVar(&base, "base", "", "refuse unless this revision, by number or id, is still the latest")
	command.RunE = a.onIssue(func(ctx context.Context, s *session, on issue.Issue, args []string) (err error) {
		issueID, key := on.ID, args[0]
		if content.Body, err = readMarkdown(args[1]); err != nil {
			return err
		}
		if content.BaseRevisionID, err = s.baseRevision(ctx, issueID, key, base); err != nil {
			return err
		}
		if err := f.fill(ctx, s); err != nil {
			return err
		}
		saved, err := client.Send(ctx, s.Client, route.PutDocument.At(issueID, key), document.Draft{Content: content})
		if err != nil {
			return err
		}
		return a.report(saved, "Saved %s as revision %d.", saved.Key, saved.LatestRevisionNumber)
	})
	return command
}

// baseRevision returns the id of the named revision of a document or, if name is empty, of its latest revision. It returns
// nil if the document does not exist yet.
func (s *session) baseRevision(ctx context.Context, issueID, key, name string) (*string, error) {
	if name != "" {
		revision, err := client.Call(ctx, s.Client, route.IssueDocument.GetRevision.At(issueID, key, name))
		return &revision.ID, err
	}
	latest, err := client.Call(ctx, s.Client, route.GetDocument.At(issueID, key))
	if fault.Is(err, fault.NotFound) {
		return nil, nil
	}
	return &latest.LatestRevisionID, err
}

func readMarkdown(name string) (_ string, err error) {
	file := os.Stdin
	if name != "-" {
		if file, err = os.Open(name); err != nil {
			return "", err
		}
		defer file.Close()
	}
	text, err := io.ReadAll(io.LimitReader(file, document.MaxBytes+1))
	switch {
	case err != nil:
		return "", err
	case len(text) > document.MaxBytes:
		return "", fault.New(fault.TooLarge, "the text is over a document's limit of 512 KiB; split it, or attach it as a file")
	}
	decoded, err := textfile.Decode(file.Name(), text)
	if err != nil {
		return "", fault.New(fault.Usage, "%w", err)
	}
	return decoded, nil
}

func (a *app) documentHistory() *cobra.Command {
	return a.onDocument("history", "List a document's revisions, newest first",
		func(ctx context.Context, s *session, issueID, key string) error {
			revisions, err := client.List(ctx, s.Client, route.IssueDocument.ListRevisions.At(issueID, key), client.All)
			if err != nil {
				return err
			}
			names, err := s.actorNames(ctx)
			if err != nil {
				return err
			}
			return printList(a, revisions, "No revisions.", []string{
				"REVISION", "TIME", "AUTHOR", "BYTES", "SUMMARY",
			}, func(r document.Revision) []string {
				return []string{
					strconv.FormatInt(r.RevisionNumber, 10), when(r.CreatedAt),
					names.of(r.AuthorAgentID, r.AuthorUserID, "Belay"), strconv.FormatInt(r.SizeBytes, 10), r.ChangeSummary,
				}
			})
		})
}
