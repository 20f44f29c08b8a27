package eval

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestTheSignTestHasTheBinomialsValues(t *testing.T) {
	for _, c := range []struct {
		better, worse int
		p             float64
		verdict       Verdict
	}{
		{0, 0, 1, CannotTell},
		{0, 1, 1, CannotTell},
		{0, FewestDecisiveTasks - 1, 2.0 / 32, CannotTell},
		{0, FewestDecisiveTasks, 2.0 / 64, Worse},
		{8, 0, 2.0 / 256, Better},
		{7, 1, 2 * 9.0 / 256, CannotTell},
		{1, 8, 2 * 10.0 / 512, Worse},
		{4, 4, 1, CannotTell},
	} {
		got := pairedTest(c.better, c.worse, 3)
		if math.Abs(got.P-c.p) > 1e-12 || got.verdict() != c.verdict {
			t.Errorf("%d better and %d worse: p = %v and %s, want %v and %s", c.better, c.worse, got.P, got.verdict(), c.p, c.verdict)
		}
	}
}

// Every outcome of twelve tasks is weighed by its probability, so the coverage is exact.
func TestTheIntervalAgreesWithTheVerdictAndCoversTheTruth(t *testing.T) {
	const tasks = 12
	var all []PairedTest
	for better := range tasks + 1 {
		for worse := range tasks + 1 - better {
			got := pairedTest(better, worse, tasks-better-worse)
			if got.Low > got.Difference || got.High < got.Difference ||
				(got.Low > 0) != (got.verdict() == Better) || (got.High < 0) != (got.verdict() == Worse) {
				t.Errorf("%s, with the verdict %s", got.InWords(), got.verdict())
			}
			all = append(all, got)
		}
	}
	weight := func(count int, chance float64) float64 {
		return math.Pow(chance, float64(count)) / math.Gamma(float64(count+1))
	}
	least := 1.0
	for b := range 21 {
		for w := range 21 - b {
			better, worse, covered := float64(b)/20, float64(w)/20, 0.0
			for _, got := range all {
				if got.Low <= better-worse && better-worse <= got.High {
					covered += math.Gamma(tasks+1) * weight(got.Better, better) * weight(got.Worse, worse) * weight(got.Same, float64(20-b-w)/20)
				}
			}
			least = min(least, covered)
		}
	}
	if least < 0.95 || least > 0.99 {
		t.Errorf("the least coverage is %.4f, want 0.95 or a little more", least)
	}
}

// simulate judges an evaluation of tasks that differ in difficulty. The candidate's chance on each is the baseline's times skill.
func simulate(random *rand.Rand, tasks, repeat int, skill float64) Verdict {
	e := &evaluation{terms: terms{Repeat: repeat}}
	chances := map[int64]float64{}
	for number := range int64(tasks) {
		e.tasks, chances[number] = append(e.tasks, task{number: number}), 0.1+0.8*random.Float64()
	}
	for _, at := range e.slots() {
		chance, outcome := chances[at.task], OutcomeFailed
		if at.isCandidate {
			chance *= skill
		}
		if random.Float64() < chance {
			outcome = OutcomePassed
		}
		e.trials = append(e.trials, trial{Trial: Trial{Outcome: outcome}, slot: at})
	}
	_, counts := e.tally()
	return verdictOn(counts.better, counts.worse)
}

func TestEqualAgentsSeldomGetAVerdictAndAWorseOneUsuallyDoes(t *testing.T) {
	const evaluations = 1000
	for _, c := range []struct{ tasks, repeat int }{{8, 1}, {8, 5}, {20, 1}, {20, 3}, {50, 1}, {50, 3}} {
		random, verdicts := rand.New(rand.NewPCG(20, uint64(c.tasks*c.repeat))), 0
		for range evaluations {
			if simulate(random, c.tasks, c.repeat, 1) != CannotTell {
				verdicts++
			}
		}
		t.Logf("%d tasks, %d times: %d of %d evaluations of equal agents have a verdict", c.tasks, c.repeat, verdicts, evaluations)
		if verdicts > evaluations/20 {
			t.Errorf("that is more than 5%%")
		}
	}
	random, found := rand.New(rand.NewPCG(20, 0)), 0
	for range 100 {
		if simulate(random, 50, 3, 0.5) == Worse {
			found++
		}
	}
	if found < 90 {
		t.Errorf("an agent that passes half as often was called worse %d times in 100", found)
	}
}
