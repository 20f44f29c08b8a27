package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/home"
	"github.com/belay/belay/internal/runner/provider/all"
	"github.com/belay/belay/internal/stringx"
)

// The verdicts of a check. Only a problem changes the exit status.
const (
	verdictOK      = "ok"
	verdictWarning = "warning"
	verdictProblem = "problem"
)

const (
	lowDiskBytes  = 2 << 30
	fullDiskBytes = 100 << 20
)

// finding is the result of one check.
type finding struct {
	Check   string `json:"check"`
	Verdict string `json:"verdict"`
	Detail  string `json:"detail"`
	Mend    string `json:"mend,omitempty"`
}

func (a *app) doctorCommand() *cobra.Command {
	var flags hostFlags
	command := &cobra.Command{
		Use: "doctor", Short: "Check that this machine can run agents, and say how to mend what is wrong", Args: noArgs,
		Long: "Checks git, the providers and their keys, the master key, the sandbox, " +
			"the database, the disk and the server, if one is running. Exit status 1 means a problem.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			settings, err := flags.settings()
			if err != nil {
				return err
			}
			ctx, progress := cmd.Context(), a.showProgress("Checking")
			database, probed := checkDatabase(ctx, settings)
			findings := append([]finding{checkGit(ctx)}, checkProviders(ctx, settings.Home)...)
			findings = append(findings, checkMasterKey(settings, probed.Sealed))
			findings = append(append(findings, checkSandbox(settings.Sandbox)...), database)
			findings = append(append(findings, checkBucket(ctx, settings)...), checkSharedBlobs(ctx, settings, probed.BlobMark)...)
			findings = append(findings, checkDisk(settings.Home), a.checkServer(ctx))
			if os.Geteuid() == 0 {
				findings = append(findings, finding{
					"user", verdictWarning, "agents would run as root, and could read all of /etc", "Run Belay as an ordinary user.",
				})
			}
			progress.end()
			if ctx.Err() != nil {
				return ctx.Err()
			}
			return a.printDiagnosis(findings)
		},
	}
	flags.command = command
	command.Flags().BoolVar(&flags.requireSandbox, "require-sandbox", false, "count a missing part of the sandbox as a problem")
	return command
}

func (a *app) printDiagnosis(findings []finding) error {
	var problems []string
	for _, f := range findings {
		if f.Verdict == verdictProblem {
			problems = append(problems, f.Check)
		}
		if a.json {
			continue
		}
		a.out.styled(map[string]style{verdictOK: plain, verdictWarning: yellow, verdictProblem: red}[f.Verdict], "%-8s %-9s %s",
			f.Verdict, f.Check, f.Detail)
		for line := range strings.Lines(f.Mend) {
			a.out.styled(dim, "%-18s %s", "", strings.TrimSuffix(line, "\n"))
		}
	}
	if a.json {
		if err := a.out.json(findings); err != nil {
			return err
		}
	}
	if len(problems) > 0 {
		return fmt.Errorf("found a problem with: %s", strings.Join(problems, ", "))
	}
	return nil
}

func checkGit(ctx context.Context) finding {
	const mend = "Install git 2.38 or later."
	output, err := exec.CommandContext(ctx, "git", "version").Output()
	if err != nil {
		return finding{"git", verdictProblem, "git does not run: " + err.Error(), mend}
	}
	var major, minor int
	if _, err := fmt.Sscanf(string(output), "git version %d.%d", &major, &minor); err != nil || major < 2 || major == 2 && minor < 38 {
		return finding{"git", verdictProblem, oneLine(string(output)) + " is too old", mend}
	}
	return finding{"git", verdictOK, oneLine(string(output)), ""}
}

func checkProviders(ctx context.Context, h home.Home) (findings []finding) {
	userHome, _ := os.UserHomeDir() // without a home folder, the user's own login is not found
	var installs []string
	for _, program := range all.Programs() {
		path, err := exec.LookPath(program.Command)
		if err != nil {
			installs = append(installs, "`"+program.Install+"`")
			continue
		}
		endpoint, endpointErr := endpointInEnvironment(program)
		token, _ := program.KeyIn(os.Getenv)
		cloud, usesCloud := program.CloudIn(os.Getenv)
		switch err := tryProgram(ctx, path); {
		case err != nil:
			findings = append(findings, finding{
				string(program.Provider), verdictWarning, path + " does not run: " + err.Error(), "Install it again with `" + program.Install + "`.",
			})
		case usesCloud && cloud.Check(os.Getenv) != nil:
			findings = append(findings, finding{string(program.Provider), verdictWarning, cloud.Check(os.Getenv).Error(), ""})
		case usesCloud:
			findings = append(findings, finding{string(program.Provider), verdictOK, path + ", with " + cloud.Title, ""})
		case endpointErr != nil:
			findings = append(findings, finding{string(program.Provider), verdictWarning, endpointErr.Error(), ""})
		case endpoint.isGateway(program) && keyInEnvironment(program) == "":
			findings = append(findings, finding{
				string(program.Provider), verdictWarning, path + " has no key here for " + endpoint.url + ", which " + endpoint.variable + " names",
				fmt.Sprintf("Set %s to that endpoint's key, or unset %s.", program.KeyVariable, endpoint.variable),
			})
		case endpoint.isGateway(program):
			findings = append(findings, finding{
				string(program.Provider), verdictOK, path + ", with " + token.Variable + " for " + endpoint.url, "",
			})
		case keyInEnvironment(program) != "":
			findings = append(findings, finding{string(program.Provider), verdictOK, path + ", with " + token.Variable, ""})
		case all.Login(program, string(h)) != "":
			findings = append(findings, finding{string(program.Provider), verdictOK, path + ", with a login", ""})
		default:
			findings = append(findings, finding{
				string(program.Provider), verdictWarning, path + " has no key here and no login" + program.HostLoginNote(userHome),
				fmt.Sprintf("Set %s, or run `belay login %s`.", program.KeyVariable, program.Provider),
			})
		}
	}
	if len(findings) == 0 {
		return []finding{
			{
				"providers", verdictWarning, "no coding agent is on PATH, so only command agents can run",
				"Run one of " + strings.Join(installs, ", ") + ".",
			},
		}
	}
	return findings
}

// tryProgram runs a program with --version, an empty home and no key, much as a run would start it.
func tryProgram(ctx context.Context, path string) error {
	scratch, err := os.MkdirTemp("", "belay-doctor-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	ctx, cancel := context.WithTimeout(ctx, doctorTimeout)
	defer cancel()
	program := exec.CommandContext(ctx, path, "--version")
	program.Dir, program.Env, program.WaitDelay = scratch, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + scratch}, time.Second
	if output, err := program.CombinedOutput(); err != nil {
		return errors.New(stringx.Clip(cmp.Or(oneLine(string(output)), err.Error()), foldedBytes))
	}
	return nil
}

func checkDisk(h home.Home) finding {
	var stat unix.Statfs_t
	trial, err := os.CreateTemp(string(h), "doctor-")
	if err == nil {
		err = errors.Join(trial.Close(), os.Remove(trial.Name()), unix.Statfs(string(h), &stat))
	}
	if err != nil {
		return finding{"disk", verdictProblem, err.Error(), "Free some space, or set BELAY_HOME to a folder that you may write."}
	}
	free := stat.Bavail * uint64(stat.Bsize)
	found := finding{"disk", verdictOK, fmt.Sprintf("%.1f GiB free in %s", float64(free)/(1<<30), h), ""}
	if free < lowDiskBytes {
		found.Verdict, found.Mend = verdictWarning, "Free some space. `belay gc` frees merged work, and the folder caches can go."
	}
	if free < fullDiskBytes {
		found.Verdict = verdictProblem
	}
	return found
}
