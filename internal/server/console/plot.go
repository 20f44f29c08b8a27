package console

import (
	"cmp"
	"fmt"
	"math"

	"github.com/belay/belay/internal/control/eval"
)

// The plots place things in percent across and in pixels down, so that they fill any width while their text keeps its size.

const (
	// The heights of the pass rates 1 and 0 in the plot of pairs.
	pairsTop, pairsBottom = 12, 92
	// maxNumberedPairs is how many tasks have room for their numbers, and for marks of the full size.
	maxNumberedPairs = 20
)

// differenceX places a difference, from -1 to 1, with a margin for the labels at both ends.
func differenceX(difference float64) string { return percent(50 + 45*difference) }

func points(share float64) string {
	if whole := int(math.Round(100 * share)); whole != 0 {
		return fmt.Sprintf("%+d", whole)
	}
	return "0"
}

func intervalInWords(t eval.PairedTest) string {
	return points(t.Difference) + " points, with a 95% interval from " + points(t.Low) + " to " + points(t.High)
}

// plottedPair is a task's two pass rates, as a ring for the agent as it is and a dot for the change.
type plottedPair struct {
	number                   int
	x, baselineY, candidateY string
	tone, title              string
}

// plottedPairs has the tasks with a judged pair, each at its place among all the tasks.
func plottedPairs(tasks []eval.EvaluatedTask) (pairs []plottedPair) {
	for i, task := range tasks {
		if task.JudgedPairs == 0 {
			continue
		}
		y := func(passed int) string {
			return fmt.Sprintf("%.1f", pairsBottom-(pairsBottom-pairsTop)*float64(passed)/float64(task.JudgedPairs))
		}
		pairs = append(pairs, plottedPair{
			number: i + 1, x: percent(100 * (float64(i) + 0.5) / float64(len(tasks))),
			baselineY: y(task.BaselinePassed), candidateY: y(task.CandidatePassed),
			tone: [...]string{"bad", "muted", "good"}[1+cmp.Compare(task.CandidatePassed, task.BaselinePassed)],
			title: fmt.Sprintf("%s %s: %s as it is, %s with the change", task.Name, visible(task.Title),
				task.PassedInWords(task.BaselinePassed), task.PassedInWords(task.CandidatePassed)),
		})
	}
	return pairs
}

// markRadii returns the sizes of the ring and the dot, which shrink as the tasks crowd.
func markRadii(tasks int) (ring, dot string) {
	switch {
	case tasks <= maxNumberedPairs:
		return "6", "3.5"
	case tasks <= 3*maxNumberedPairs:
		return "3.5", "2"
	}
	return "2", "1.2"
}
