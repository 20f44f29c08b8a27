package eval

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/mathext"
)

// significance is the most that the test lets the chance of a wrong verdict on two equal agents be. The interval has the rest.
const significance = 0.05

// Verdict says how the change did against the agent as it is.
type Verdict string

// The verdicts of an evaluation.
const (
	Better     Verdict = "better"
	Worse      Verdict = "worse"
	CannotTell Verdict = "cannot_tell"
)

// InWords returns the verdict as a report states it.
func (v Verdict) InWords() string {
	if v == CannotTell {
		return "cannot tell with this many tasks"
	}
	return string(v)
}

// PairedTest is an exact, two-sided sign test over tasks. A task counts once however often it was run, since its repeats are not
// independent of each other. With one run a side, this is McNemar's exact test.
type PairedTest struct {
	Better int     `json:"better" doc:"The tasks on which the change passed more often"`
	Worse  int     `json:"worse"`
	Same   int     `json:"same"`
	P      float64 `json:"p" doc:"The chance of a split at least this uneven, if the two were equal"`
	// Difference and its limits are from -1 to 1.
	Difference float64 `json:"difference" doc:"The share of better tasks less that of worse ones. With no repeats, the difference in pass rates"`
	Low        float64 `json:"low" doc:"The lower limit of the difference's 95% interval, which leaves out 0 exactly if p is below 0.05"`
	High       float64 `json:"high"`
}

func pairedTest(better, worse, same int) PairedTest {
	tasks := better + worse + same
	t := PairedTest{
		Better: better, Worse: worse, Same: same, P: signTest(better, worse),
		Low: lowerLimit(better, worse, tasks), High: -lowerLimit(worse, better, tasks),
	}
	if tasks > 0 {
		t.Difference = float64(better-worse) / float64(tasks)
	}
	return t
}

func (t PairedTest) verdict() Verdict { return verdictOn(t.Better, t.Worse) }

func verdictOn(better, worse int) Verdict {
	switch {
	case signTest(better, worse) >= significance:
		return CannotTell
	case better > worse:
		return Better
	default:
		return Worse
	}
}

// InWords states the counts, the p-value and the interval.
func (t PairedTest) InWords() string {
	p := fmt.Sprintf("p = %.2g", t.P)
	if t.P < 0.001 {
		p = "p < 0.001"
	}
	points := func(share float64) string { return fmt.Sprintf("%+d", int(math.Round(100*share))) }
	return fmt.Sprintf("%d better, %d worse, %d the same: %s points (95%% interval %s to %s), %s",
		t.Better, t.Worse, t.Same, points(t.Difference), points(t.Low), points(t.High), p)
}

// FewestDecisiveTasks is how many tasks must differ, all in one direction, for a verdict of better or worse.
const FewestDecisiveTasks = 6

func signTest(better, worse int) float64 {
	if better == worse {
		return 1
	}
	// The chance of at least k heads in n tosses is the regularized beta function of k and n-k+1 at one half.
	return min(1, 2*mathext.RegIncBeta(float64(max(better, worse)), float64(min(better, worse)+1), 0.5))
}

// lowerLimit is that of the melded interval of Fay and Lumbard (2021), which agrees with the sign test. The difference is T(2B-1),
// where T is the share of tasks that differ, and B the share of those that are better. Each has the beta distribution of its exact
// binomial limit, and the limit is a quantile of their product.
func lowerLimit(better, worse, tasks int) float64 {
	const tail, steps, halvings = significance / 2, 200, 30
	differing := better + worse
	// If the limit is positive, a smaller T lowers it. Otherwise a larger one does.
	low, high, a, b := -1.0, 0.0, float64(differing+1), float64(tasks-differing)
	if verdictOn(better, worse) == Better {
		low, high, a, b = 0, 1, a-1, b+1
	}
	quantile := func(p float64) float64 {
		if b == 0 {
			return 1
		}
		return mathext.InvRegIncBeta(a, b, p)
	}
	if better == 0 {
		return -quantile(1 - tail) // B is 0
	}
	shares := make([]float64, steps)
	for i := range shares {
		shares[i] = quantile((float64(i) + 0.5) / steps)
	}
	for range halvings {
		limit, below := (low+high)/2, 0.0
		for _, share := range shares {
			below += mathext.RegIncBeta(float64(better), float64(worse+1), min(1, max(0, (limit/share+1)/2))) / steps
		}
		if below > tail {
			high = limit
		} else {
			low = limit
		}
	}
	return low
}
