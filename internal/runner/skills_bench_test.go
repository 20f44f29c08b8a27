package runner

import (
	"context"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"runtime/metrics"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/belay/belay/internal/blob"
	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/control/skill"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/testenv"
)

var benchOperator = control.Actor{Type: control.ActorUser, UserID: control.OperatorUserID, Operator: true}

func mustBench(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// skillRepository writes twenty skills, and other files twenty to a folder.
func skillRepository(b *testing.B, files, totalBytes int) string {
	dir, random, data := b.TempDir(), rand.NewChaCha8([32]byte{}), make([]byte, totalBytes/(files-20))
	for i := range files {
		_, _ = random.Read(data)
		path, content := fmt.Sprintf("part%d/folder%d/file%d", i/200, i/20, i), data
		if i < 20 {
			path, content = fmt.Sprintf("skills/s%d/SKILL.md", i), fmt.Appendf(nil, "---\nname: s%d\ndescription: A skill\n---\n", i)
		}
		mustBench(b, os.MkdirAll(filepath.Dir(filepath.Join(dir, path)), 0o755))
		mustBench(b, os.WriteFile(filepath.Join(dir, path), content, 0o644))
	}
	return dir
}

// library is a new home's skill library, with one company.
type library struct {
	*skill.Service
	b         *testing.B
	org       *org.Service
	companyID string
}

func newLibrary(b *testing.B) library {
	dir := b.TempDir()
	db, err := store.Open(b.Context(), "", filepath.Join(dir, "belay.db"))
	mustBench(b, err)
	b.Cleanup(func() { _ = db.Close() })
	disk, err := blob.NewDisk(filepath.Join(dir, "blobs"))
	mustBench(b, err)
	content := blob.NewContent(disk)
	l := library{b: b, Service: &skill.Service{
		Store: db, Content: content, Folders: bundle.NewFolderCache(content, 8), TempDir: dir,
	}, org: &org.Service{Store: db, Content: content}}
	company, err := l.org.CreateCompany(b.Context(), benchOperator, org.CompanyDraft{Name: "Acme"})
	mustBench(b, err)
	l.companyID = company.ID
	return l
}

func (l library) importRepository(dir string) {
	_, err := l.Import(l.b.Context(), benchOperator, l.companyID, skill.ImportRequest{Source: dir, As: skill.AsRepository}, nil)
	mustBench(l.b, err)
}

func (l library) agentWith(count int) string {
	agent, err := l.org.CreateAgent(l.b.Context(), benchOperator, l.companyID, org.AgentDraft{Name: fmt.Sprint("With ", count)})
	mustBench(l.b, err)
	skills := make([]skill.Assignment, count)
	for i := range skills {
		skills[i].Key = fmt.Sprint("s", i)
	}
	_, err = l.Assign(l.b.Context(), benchOperator, agent.ID, skills)
	mustBench(l.b, err)
	return agent.ID
}

// layOut pins an agent's skills, and lays them out in a runner's home as a run does.
func (l library) layOut(agentID, home string, cache *bundle.Cache, instructions manifest.Bundle) {
	r := &run{hub: &hubSession{Runner: &Runner{config: Config{Bundles: cache}}}, ctx: l.b.Context()}
	var err error
	r.folders.skills, err = os.MkdirTemp(home, "skills")
	mustBench(l.b, err)
	r.start.Context.Instructions = manifest.Instructions{EntryPath: "AGENTS.md", Bundle: instructions}
	r.start.Context.Skills, err = l.Pin(r.ctx, l.companyID, agentID)
	mustBench(l.b, err)
	mustBench(l.b, r.layOutBundles())
	for _, cleanUp := range r.cleanUps {
		cleanUp()
	}
}

func diskOf(b *testing.B, dir string) (blocks float64) {
	mustBench(b, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		var stat syscall.Stat_t
		if err == nil {
			err = syscall.Lstat(path, &stat)
		}
		blocks += float64(stat.Blocks)
		return err
	}))
	return blocks
}

// besideFloor runs subject and floor (the baseline) alternately, so that both see the same machine load. Each does its own
// setup and returns the function to time.
func besideFloor(b *testing.B, subject, floor func() func()) {
	var times [2][]time.Duration
	for b.Loop() {
		for i, prepare := range []func() func(){subject, floor} {
			work := prepare()
			start := time.Now()
			work()
			times[i] = append(times[i], time.Since(start))
		}
	}
	median := func(all []time.Duration) float64 {
		slices.Sort(all)
		return all[len(all)/2].Seconds() * 1000
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(times[0]), "ms")
	b.ReportMetric(median(times[1]), "floor-ms")
	b.ReportMetric(median(times[0])/median(times[1]), "x-floor")
}

// BenchmarkTwentySkills should stay within 1.5 times the time and the disk of one skill.
func BenchmarkTwentySkills(b *testing.B) {
	l := newLibrary(b)
	l.importRepository(skillRepository(b, 2000, 32<<20))
	instructions, err := bundle.Save(b.Context(), l.Content, []bundle.Input{bundle.Text("AGENTS.md", "")})
	mustBench(b, err)
	agents := [2]string{l.agentWith(20), l.agentWith(1)}
	for _, name := range []string{"first", "later"} {
		b.Run(name, func(b *testing.B) {
			var homes [2]string
			var caches [2]*bundle.Cache
			var disk [2]float64
			side := func(i int) func() func() {
				return func() func() {
					if homes[i] != "" && disk[i] == 0 {
						disk[i] = diskOf(b, homes[i])
					}
					if homes[i] == "" || name == "first" {
						homes[i] = testenv.TempDir(b)
						caches[i], err = bundle.NewCache(filepath.Join(homes[i], "bundles"), l.Content)
						mustBench(b, err)
					}
					return func() { l.layOut(agents[i], homes[i], caches[i], instructions) }
				}
			}
			besideFloor(b, side(0), side(1))
			if disk[1] > 0 {
				b.ReportMetric(disk[0]/disk[1], "x-disk")
			}
		})
	}
}

// BenchmarkImportOfFiveTimesTheFiles should stay within 6 times the smaller import.
func BenchmarkImportOfFiveTimesTheFiles(b *testing.B) {
	importOf := func(dir string) func() func() {
		return func() func() {
			l := newLibrary(b)
			return func() { l.importRepository(dir) }
		}
	}
	besideFloor(b, importOf(skillRepository(b, 10_000, 32<<20)), importOf(skillRepository(b, 2000, 32<<20)))
}

// BenchmarkImportOfTenTimesTheSkills should stay within 12 times the smaller import, whether or not the skills share a snapshot.
func BenchmarkImportOfTenTimesTheSkills(b *testing.B) {
	for name, pictureBytes := range map[string]int64{"shared": 1, "separate": bundle.MaxBytes + 1} {
		importOf := func(b *testing.B, skills int) func() func() {
			dir := b.TempDir()
			for i := range skills {
				folder := filepath.Join(dir, "skills", fmt.Sprint("s", i))
				text := fmt.Appendf(nil, "---\nname: s%d\ndescription: A skill\n---\nSee notes.md and ../../common.md.\n", i)
				mustBench(b, os.MkdirAll(folder, 0o755))
				mustBench(b, os.WriteFile(filepath.Join(folder, "SKILL.md"), text, 0o644))
				mustBench(b, os.WriteFile(filepath.Join(folder, "notes.md"), fmt.Append(nil, "Notes ", i), 0o644))
			}
			mustBench(b, os.WriteFile(filepath.Join(dir, "common.md"), []byte("Common"), 0o644))
			mustBench(b, os.WriteFile(filepath.Join(dir, "picture.png"), nil, 0o644))
			mustBench(b, os.Truncate(filepath.Join(dir, "picture.png"), pictureBytes))
			return func() func() {
				l := newLibrary(b)
				return func() { l.importRepository(dir) }
			}
		}
		b.Run(name, func(b *testing.B) { besideFloor(b, importOf(b, 1000), importOf(b, 100)) })
	}
}

// BenchmarkImportHeap should stay under 64 MiB, for 60 MiB in files of any size.
func BenchmarkImportHeap(b *testing.B) {
	for _, files := range []int{1, 60, 2000} {
		b.Run(fmt.Sprintf("files=%d", files), func(b *testing.B) {
			dir := skillRepository(b, files+20, 60<<20)
			var peak uint64
			for b.Loop() {
				l := newLibrary(b)
				peak = max(peak, peakHeap(func() { l.importRepository(dir) }))
			}
			b.ReportMetric(float64(peak)/(1<<20), "heap-MiB")
			b.ReportMetric(float64(peak)/(64<<20), "x-limit")
		})
	}
}

// peakHeap samples the heap, garbage included, while work runs.
func peakHeap(work func()) (peak uint64) {
	runtime.GC()
	done, finish := context.WithCancel(context.Background())
	go func() {
		defer finish()
		work()
	}()
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	for ticks := time.Tick(time.Millisecond); done.Err() == nil; <-ticks {
		metrics.Read(sample)
		peak = max(peak, sample[0].Value.Uint64())
	}
	return peak
}
