package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/runner/provider/all"
)

func (a *app) loginCommand() *cobra.Command {
	return &cobra.Command{
		Use:       "login PROVIDER [-- FLAG...]",
		Short:     "Sign in to a subscription, for the agents that run on this machine",
		Long:      "Runs the vendor's own login in a lasting home under BELAY_HOME. Agents whose auth is login then use it.",
		ValidArgs: providerNames(),
		Args: func(cmd *cobra.Command, args []string) error {
			if dash := cmd.ArgsLenAtDash(); dash >= 0 {
				args = args[:dash]
			}
			return exactly("PROVIDER")(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			program, known := all.Program(enum.Provider(args[0]))
			if !known {
				return fault.New(fault.Usage, "%q has no login; choose from %s", args[0], strings.Join(providerNames(), ", "))
			}
			return a.login(cmd.Context(), program, args[1:])
		},
	}
}

func (a *app) login(ctx context.Context, program provider.Program, flags []string) error {
	path, err := exec.LookPath(program.Command)
	if err != nil {
		return notInstalled(program)
	}
	h, err := openHome()
	if err != nil {
		return err
	}
	// Resolve links as a runner does, since on macOS the name of the keychain entry depends on this path.
	belayHome, err := filepath.EvalSymlinks(string(h))
	if err != nil {
		return err
	}
	dir := provider.LoginDir(belayHome, program.Provider)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("make the login's folder: %w", err)
	}
	if err := clearCredentialsDir(program, dir); err != nil {
		return fmt.Errorf("clear the login's folder: %w", err)
	}
	if program.LoginAdvice != "" {
		a.err.line("%s", program.LoginAdvice)
	}
	vendor := exec.CommandContext(ctx, path, slices.Concat(program.LoginArgs, flags)...)
	// Interrupt the program, since killing it would leave the terminal in raw mode.
	vendor.Cancel = func() error { return vendor.Process.Signal(os.Interrupt) }
	vendor.Dir, vendor.Stdin, vendor.Stdout, vendor.Stderr = dir, os.Stdin, os.Stdout, os.Stderr
	if a.json {
		vendor.Stdout = os.Stderr
	}
	// Remove the API key from the environment, since the program may not offer a login if it finds one. Remove any gateway
	// URL too, since the program might send the new login there.
	vendor.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(program.KeyVariables(), name) || slices.Contains(program.URLVariables, name)
	})
	vendor.Env = append(vendor.Env, program.LoginEnv(dir)...)
	if err := vendor.Run(); ctx.Err() != nil {
		return ctx.Err()
	} else if err != nil {
		return fmt.Errorf("%s's login failed (%w); run `belay login %s` again", program.Title, err, program.Provider)
	}
	if program.FindLogin(dir) == "" {
		return fmt.Errorf("%s left no login in %s; run `belay login %s` again and finish signing in", program.Title, dir, program.Provider)
	}
	result := struct {
		Provider enum.Provider `json:"provider"`
		Folder   string        `json:"folder"`
	}{program.Provider, dir}
	return a.report(result, "Signed in to %s. Agents whose auth is login use this login, and so does `belay do` when %s is not set.",
		program.Title, program.KeyVariable)
}

// clearCredentialsDir removes everything except the login file from the provider's credentials folder, which runs can write
// to. The vendor's login command runs outside the sandbox, and would otherwise load settings or follow a symbolic link that
// an agent had left there.
func clearCredentialsDir(program provider.Program, loginDir string) error {
	if program.CredentialsDir == nil {
		return nil
	}
	dir, login := program.CredentialsDir(loginDir), program.FindLogin(loginDir)
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); path != login {
			if err := os.RemoveAll(path); err != nil {
				return err
			}
		}
	}
	return nil
}

func notInstalled(program provider.Program) error {
	return fmt.Errorf("%s is not on PATH; install %s with `%s`", program.Command, program.Title, program.Install)
}

func providerNames() (names []string) {
	for _, program := range all.Programs() {
		names = append(names, string(program.Provider))
	}
	return names
}
