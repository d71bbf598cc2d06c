package policy

import (
	"fmt"
	"strings"
)

// The thresholds of auto. One that has been crossed holds until the figure is back by a factor
// of hysteresis.
const (
	hysteresis = 1.5
	// Tasks shorter than briefTasks seconds gain less from planning than it costs.
	briefTasks = 1.0
	// Speeds, sizes and the risk of a worker leaving matter from these values on.
	mixedSpeeds = 0.1
	unevenSizes = 0.1
	notableRisk = 0.03
	// Run times that spread less than steadyTimes can be planned by without sizes.
	steadyTimes = 0.25
	// Workers differ in what they have of the inputs once that is worth farFetch of a task's time.
	farFetch = 0.25
	// A job is planned once it has at most plannedTasks left and, if they are alike, endLoad for each slot.
	endLoad      = 6
	plannedTasks = 2048
)

// auto is the default policy's trigger.
type auto struct{}

func (auto) Choose(s Situation) (string, string) {
	// Careful policies are kept on less evidence than it takes to choose them.
	give := 1.0
	if s.Current == "fit" || s.Current == "foresee" {
		give = hysteresis
	}
	mixed, risky := s.Heterogeneity*give > mixedSpeeds, s.Risk*give > notableRisk
	uneven := s.Job.Sized && s.Spread > unevenSizes
	few := s.Tasks <= plannedTasks && (uneven || s.Load <= endLoad*give)
	// A plan makes tasks wait for better workers, so it needs run times to go by. Where a copy
	// can put a poor start right, those must also be good ones, and with snapshots it always can.
	plannable := few && (s.Job.Sized || s.Job.MeanDuration > 0)
	if s.Job.Repeatable {
		plannable = plannable && s.Job.SnapshotEvery == 0 && (uneven || !risky && s.Spread < steadyTimes*give)
	}
	// Only a plan lets tasks wait for the workers that have their inputs.
	far := s.TaskTime > 0 && s.Tasks <= plannedTasks && s.Fetch*give > max(farFetch*s.TaskTime, s.Pool.Horizon/2, briefTasks)
	var causes []string
	if mixed {
		causes = append(causes, fmt.Sprintf("workers' speeds differ by %.0f%%", 100*s.Heterogeneity))
	}
	if risky {
		causes = append(causes, fmt.Sprintf("%.0f%% of workers may leave during a long task", 100*s.Risk))
	}
	because := strings.Join(causes, " and ")
	switch {
	case s.Job.Matched:
		return "application", "the job gives a category or weights"
	case s.Pool.Workers <= 1:
		return "queue", "there is only one worker to choose"
	case far:
		return "foresee", fmt.Sprintf("some workers need %.0f s longer than others to get the inputs", s.Fetch)
	case s.TaskTime > 0 && s.TaskTime*give < briefTasks:
		return "queue", "the tasks are too short for planning to pay"
	case s.Graph && s.Job.Sized && s.Tasks <= plannedTasks:
		return "foresee", "the tasks form a graph"
	case !mixed && !risky:
		return "queue", "the workers are alike and likely to stay"
	case plannable:
		return "foresee", "the rest of the job can be planned, and " + because
	case risky, uneven && s.Longest*give > s.Pool.Horizon/2:
		return "fit", because
	case uneven:
		return "queue", "so much work is left that any worker has time for any task"
	}
	return "queue", "no task is known to suit one worker better than another"
}
