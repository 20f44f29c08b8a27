//go:build integration

package providers

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/testenv/scripted"
)

// developersEnv has the home with Go's caches, which TestMain replaces.
var developersEnv = os.Environ()

// BenchmarkOneStepTask times a task that writes one file, from the start of the command to its end: with the program
// alone, and with `belay do` and a server that is already up.
func BenchmarkOneStepTask(b *testing.B) {
	belay := filepath.Join(testenv.TempDir(b), "belay")
	build := exec.Command("go", "build", "-o", belay, "../../cmd/belay")
	build.Env = developersEnv
	if output, err := build.CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, output)
	}
	for _, k := range vendors {
		b.Run(k.program, func(b *testing.B) {
			model, path, dir := scripted.Start(b), k.install(b, ""), testenv.TempDir(b)
			env := []string{"HOME=" + testenv.TempDir(b), k.keyVariable + "=" + inventedKey}
			for name, value := range variables(path, model) {
				env = append(env, name+"="+value)
			}
			inRepository := func(program string, args ...string) *exec.Cmd {
				command := exec.Command(program, args...)
				command.Dir, command.Env = dir, env
				return command
			}
			timed := func(command *exec.Cmd, script ...scripted.Step) float64 {
				model.Append(script...)
				began := time.Now()
				if output, err := command.CombinedOutput(); err != nil {
					b.Fatalf("%v\n%s", err, output)
				}
				return float64(time.Since(began).Milliseconds())
			}
			timed(inRepository("/bin/sh", "-c", `git init -q && echo Tie in. >AGENTS.md && git add . &&
				git -c user.name=a -c user.email=a@example.test commit -qm Start`))
			defer func() { timed(inRepository(belay, "stop")) }()
			step := scripted.Shell("echo 42 >answer.txt")
			finish := scripted.CallTool("finish_task", `{"disposition":"done","summary":"It is 42."}`)
			do := func() float64 {
				return timed(inRepository(belay, "do", "Rig the anchor", "--provider", string(k.provider), "--model", k.model,
					"--base-url", k.baseURL(model)), step, finish, scripted.Say("Done."))
			}
			first := do()
			var alone, under []float64
			for b.Loop() {
				alone = append(alone, timed(k.alone(b, path, dir, model), step, scripted.Say("Done.")))
				under = append(under, do())
			}
			median := func(times []float64) float64 { return slices.Sorted(slices.Values(times))[len(times)/2] }
			b.ReportMetric(median(alone), "alone-ms")
			b.ReportMetric(median(under), "belay-ms")
			b.ReportMetric(first, "first-ms")
		})
	}
}
