package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/connection"
	"github.com/belay/belay/internal/control/pull"
	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/route"
)

var forgeNoun = noun[pull.Forge]{
	singular: "forge", plural: "forges", header: []string{"NAME", "KIND", "URL", "CREDENTIALS", "ACCOUNT"},
	listRoute: route.ListForges, getRoute: route.GetForge,
	names: func(f pull.Forge) []string { return []string{f.ID, f.Name} },
	row: func(f pull.Forge) []string {
		return []string{f.Name, string(f.Kind), f.URL, f.CredentialPolicy, f.Account}
	},
	related: func(ctx context.Context, s *session, f pull.Forge) []string {
		var others []string
		accounts, _ := client.Call(ctx, s.Client, route.ListForgeCredentials.At(f.ID)) // not everyone may list them
		names, _ := s.actorNames(ctx)
		for _, account := range accounts {
			if id := account.OwnerID; id != nil {
				others = append(others, fmt.Sprintf("%s as %s", cmp.Or(names[*id], *id), account.Login))
			}
		}
		return []string{"Signed in", strings.Join(others, ", "), "Tasks", tasksInWords(ctx, s, f)}
	},
}

// tasksInWords says how work is started from the forge.
func tasksInWords(ctx context.Context, s *session, f pull.Forge) string {
	if f.AgentID == nil {
		return "none start there; `belay forge edit " + f.Name + " --agent NAME` lets a label or a mention start one"
	}
	return fmt.Sprintf("the label %s or a mention of @%s starts one for %s", f.Label, f.AnswersTo, agentNoun.nameOf(ctx, s, f.AgentID))
}

func (a *app) forgeCommand() *cobra.Command {
	n := forgeNoun
	return group("forge", "Connect GitHub, Gitea or Forgejo, for pull requests",
		n.list(a), n.show(a), a.forgeAdd(), a.forgeEdit(), n.rm(a, route.DeleteForge), a.forgeLogin(), a.forgeLogout(),
		n.on(a, "webhook", "Make a new secret for the webhook that makes polls come early", makeForgeWebhook))
}

func forgeFlags(f *form, to *pull.ForgeFields, agent *jsonx.Clearable) {
	named(f, &to.Kind, "kind", "github, or gitea, which is also for Forgejo (by default, from the name or the URL)")
	f.when("kind", func(context.Context, *session) error {
		if *to.Kind = forge.Kind(strings.ToLower(string(*to.Kind))); *to.Kind == "forgejo" {
			*to.Kind = forge.Gitea
		}
		return nil
	})
	f.text(&to.URL, "url", "its web address (by default, github.com's)")
	f.text(&to.CredentialPolicy, "credential-policy", "whose account pushes and opens a pull request: shared, per_user or per_agent")
	f.clearable(agent, "agent", `the agent for the tasks that a label or a mention starts; "" for none`, agentNoun.id)
	f.text(&to.Label, "label", "the label that starts a task (by default, belay)")
	f.text(&to.Mention, "mention", "the name whose mention starts a task (by default a bot account's own, else belay)")
}

func (a *app) forgeAdd() *cobra.Command {
	var draft pull.ForgeDraft
	var app string
	command := &cobra.Command{
		Use: "add NAME", Short: "Add one forge, with gh's login, GITHUB_TOKEN, GITEA_TOKEN or a token on stdin", Args: exactly("NAME"),
	}
	f := newForm(command, func(f *form) { forgeFlags(f, &draft.ForgeFields, &draft.AgentID) })
	command.Flags().StringVar(&app, "app", "", appUsage)
	command.RunE = a.connected(func(ctx context.Context, s *session, args []string) error {
		draft.Name = args[0]
		if err := f.fill(ctx, s); err != nil {
			return err
		}
		// The defaults say where to look for a token.
		wanted, err := pull.NewForge("", draft)
		if err != nil {
			return err
		}
		var from string
		if draft.Credential, from, err = a.findForgeCredential(ctx, forge.Kind(wanted.Kind), wanted.URL, app); err != nil {
			return err
		}
		if draft.Credential == nil && wanted.CredentialPolicy == connection.Shared {
			return noForgeCredential(forge.Kind(wanted.Kind))
		}
		added, err := sendIn(ctx, s, route.CreateForge, draft)
		if err != nil {
			return err
		}
		if a.json {
			return a.out.json(added)
		}
		a.out.line("Added the forge %s, at %s.", added.Name, added.URL)
		signedIn := "not yet; each gives a credential with `belay forge login " + added.Name + "`"
		if accounts, _ := client.Call(ctx, s.Client, route.ListForgeCredentials.At(added.ID)); len(accounts) > 0 {
			signedIn = "as " + accounts[0].Login + ", with " + from
		}
		a.out.fields("Signed in", signedIn, "Tasks", tasksInWords(ctx, s, added), "Next", `belay do "TASK" --pr`)
		return nil
	})
	return command
}

func (a *app) forgeEdit() *cobra.Command {
	var patch pull.ForgePatch
	var f *form
	command := forgeNoun.on(a, "edit", "Change one forge", func(ctx context.Context, s *session, before pull.Forge) error {
		if err := f.fillSome(ctx, s); err != nil {
			return err
		}
		after, err := client.Send(ctx, s.Client, route.UpdateForge.At(before.ID), patch)
		if err != nil {
			return err
		}
		return a.report(after, "Updated the forge %s.\nTasks  %s", after.Name, tasksInWords(ctx, s, after))
	})
	f = newForm(command, func(f *form) {
		f.text(&patch.Name, "name", "its new name")
		forgeFlags(f, &patch.ForgeFields, &patch.AgentID)
	})
	return command
}

func makeForgeWebhook(ctx context.Context, s *session, f pull.Forge) error {
	f, err := client.Call(ctx, s.Client, route.RotateForgeSecret.At(f.ID))
	if err != nil {
		return err
	}
	return s.app.report(f, "Add a webhook on %s, for all events, at your server's public address.\nPath  %s\nSecret (shown once)  %s",
		f.Name, route.DeliverForgeHook.At(f.ID).Path, f.WebhookSecret)
}
